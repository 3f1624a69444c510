/*
 * Batches: the segments that one launch works through.
 */
#ifndef HS_CUDA_BATCH_H
#define HS_CUDA_BATCH_H

#include "device.h"

namespace hs
{

/* An HsSegment whose columns are only those of hs_wire_columns(), at device addresses. */
struct Segment
{
	int64_t rows;
	int64_t sequence;
	const uint8_t *visible;
	size_t first_column; /* in the batch's list */
};

struct Batch
{
	Buffer<uint8_t> data; /* the chunks that are not resident */
	std::vector<Segment> segments;
	std::vector<HsColumn> columns;

	/* The other's data stays where it is. */
	void add_segments(const Batch &other)
	{
		for (Segment segment : other.segments)
		{
			segment.first_column += columns.size();
			segments.push_back(segment);
		}
		columns.insert(columns.end(), other.columns.begin(), other.columns.end());
	}
};

/* Rows [first, end) of a segment: what a warp takes at a time. */
struct Strip
{
	uint32_t segment;
	uint32_t first;
	uint32_t end;
};

/* Cuts segments into whole numbers of tiles, long but enough to keep `warps` evenly busy. */
inline std::vector<Strip>
cut_into_strips(const std::vector<Segment> &segments, uint32_t tile_rows, uint64_t warps)
{
	uint64_t rows = 0;
	std::vector<Strip> strips;

	for (const Segment &segment : segments)
		rows += segment.rows;

	uint64_t length = tile_rows * std::clamp<uint64_t>(rows / (tile_rows * warps * 2), 1, 64);

	strips.reserve(rows / length + segments.size());
	for (uint32_t i = 0; i < segments.size(); i++)
		for (uint64_t first = 0; first < (uint64_t) segments[i].rows; first += length)
			strips.push_back({i, (uint32_t) first,
							  (uint32_t) std::min<uint64_t>(first + length, segments[i].rows)});
	return strips;
}

} // namespace hs

#endif
