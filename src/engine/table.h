/*
 * Tables of columns in a run's memory: the results of stages, and the inputs of later ones.
 */
#ifndef HS_ENGINE_TABLE_H
#define HS_ENGINE_TABLE_H

#include "engine/source.h"

/* Its rows are those of its segments in order. None is empty or has a `visible` mask. */
typedef struct HsTable
{
	int ncolumns;
	uint8_t *kinds;
	int64_t rows;
	int64_t nsegments;
	HsSegment *segments;
} HsTable;

/* Everything that a back end needs to run a stage. */
typedef struct HsRequest
{
	const HsStage *stage;
	const uint8_t *pool; /* the stage's constants; lasts as long as the run */
	size_t pool_size;    /* with the slack */
	HsSource *source;
	const HsTable *held[HS_MAX_INPUTS]; /* inputs 1 and up */
} HsRequest;

/* A table with the stage's result columns, room for `capacity` segments, and no rows yet. */
extern HsTable *hs_table_for_result(HsArena *arena, const HsStage *stage, int64_t capacity);

/* The bounds of a word column over all segments; min > max if there is no value. */
extern void hs_table_bounds(const HsTable *table, int column, int64_t *min, int64_t *max);

/* The whole table as one segment, in the leader's scratch memory. Strings are not copied. */
extern HsSegment hs_table_flatten(HsRun *run, const HsTable *table);

extern HsSource *hs_table_source(HsArena *arena, const HsTable *table);

/* A view of plain words, with their bounds. */
extern HsColumn hs_plain_column(const HsWord *words, const uint8_t *nulls, int64_t rows);

/* Packs a column as narrowly as its values allow, text with a dictionary where that pays. */
extern HsChunk *hs_chunk_pack(HsArena *arena, const HsColumn *column, int64_t rows, int kind);

/* Runs a stage on the CPU. Raises its fault, if any. */
extern HsTable *hs_cpu_run(HsRun *run, const HsRequest *request);

#endif
