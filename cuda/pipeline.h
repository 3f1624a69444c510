/*
 * The pipeline kernel, as the host sees it.
 *
 * A launch may stop before its batch is done: when its time is up, or
 * when the records are full. Each warp then saves its tile, and the next launch goes on from there.
 * That one mechanism keeps launches short and memory bounded, whatever a join's fan-out.
 */
#ifndef HS_CUDA_PIPELINE_H
#define HS_CUDA_PIPELINE_H

#include "program.h"

namespace hs
{

constexpr int ITEMS = 4; /* rows of a tile for each lane */
constexpr int TILE_ROWS = ITEMS * WARP;
constexpr int PIPELINE_WARPS = 4; /* in a block */
constexpr int PIPELINE_THREADS = PIPELINE_WARPS * WARP;

/* A slot holds a word for each row of the tile, and a byte of NULL bits for each lane. */
constexpr size_t SLOT_WORDS = TILE_ROWS + WARP / sizeof(Cell);

/* What a launch leaves for the host. */
struct Progress
{
	Cell requested; /* records; past the capacity, some were refused */
	Cell first_refused;
	unsigned next_strip;
	unsigned suspended;
	unsigned fault;
};

struct SavedWarp
{
	Strip strip; /* what is left of it */
	int step;    /* -1 between tiles */
	uint8_t alive[WARP];
};

/* Open addressing over records: a slot holds 32 bits of the hash, and the record plus one. */
struct GroupIndex
{
	Cell *slots;
	int bits;
};

/* The shape of a block's cache of groups; groups.cuh explains it. */
struct GroupCacheShape
{
	uint32_t hot;
	uint32_t capacity; /* the hot ones included */
	int bits;
	uint32_t words; /* of it all */
};

struct PipelineArguments
{
	const Program *program;
	const Strip *strips;
	uint32_t nstrips;
	const Segment *segments;
	const HsColumn *columns;

	Records records;
	GroupIndex groups;
	GroupCacheShape cache;
	const Cell *threshold; /* the last record that makes a sort's limit so far, or null */
	Progress *progress;

	bool resuming;
	bool slots_are_shared; /* if they do not fit, warps work in their saved slots */
	SavedWarp *saved_warps;
	Cell *saved_slots;
};

struct PipelineShape
{
	GroupCacheShape cache;
	bool slots_are_shared;
	size_t shared_bytes;
	unsigned blocks; /* that run at once */
};

/* Fails if the device cannot run the kernels. */
void prepare_pipeline(const Device &device);

PipelineShape shape_pipeline(const Device &device, const Program &program);
void launch_pipeline(Stream &stream, const PipelineShape &shape, unsigned blocks,
					 const PipelineArguments &arguments);

/* The header of the one group that has no keys. */
constexpr Cell KEYLESS_HASH = 1;

/* Enters the first `count` records in an empty index. (groups.cu) */
void index_groups(Stream &stream, Records records, uint32_t count, GroupIndex groups);

/* Turns the sums into wide integers. (groups.cu) */
void finish_groups(Stream &stream, const Program *program, Records records, uint32_t count,
				   Progress *progress);

/*
 * Ranges, counts and sums over narrow columns have a kernel of their own. It takes the segments
 * that suit it out of the batch, and adds them to the one group. (range_sum.cu)
 */
bool is_range_sum(const HsStage &stage);
void run_range_sum(Stream &stream, const HsStage &stage, const Program &program, Batch *batch,
				   Cell *accumulators);

} // namespace hs

#endif
