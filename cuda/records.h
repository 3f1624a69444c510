/*
 * Records: where every sink puts its rows.
 *
 * A record is a header word, the outputs' NULL bits, the outputs, and a group's accumulators. They
 * are stored whole, not by column, so that updating a group touches one or two sectors. The
 * header is the row's place in the source; for a group it is the hash, or 0 if the record lost the
 * race to become that group. A sort by keys needs no header, and has none. A NULL output's word is
 * 0.
 */
#ifndef HS_CUDA_RECORDS_H
#define HS_CUDA_RECORDS_H

#include "device.h"

namespace hs
{

constexpr uint32_t MAX_RECORDS = HS_MAX_HELD_ROWS;

HS_INLINE Cell
place_of(int64_t sequence, uint32_t row)
{
	return (Cell) sequence << 32 | row;
}

/* One column of the records. Without a NULL bit, only text can be NULL, as a word of 0. */
struct Field
{
	uint16_t word;
	int16_t null_bit; /* from the record's start; or -1 */
	uint8_t kind;
};

struct Records
{
	Cell *words;
	uint32_t stride;
	uint32_t capacity;

	__host__ __device__ Cell *at(uint64_t index) const
	{
		return words + index * stride;
	}
};

HS_INLINE bool
field_is_null(const Cell *record, Field field)
{
	if (field.null_bit < 0)
		return field.kind != HS_WORD && record[field.word] == 0;
	return record[field.null_bit / 64] >> field.null_bit % 64 & 1;
}

/* Some of the records, in some order. */
struct Selection
{
	Records records;
	const uint32_t *order; /* null for the first `count` as they lie */
	uint64_t count;

	__device__ const Cell *at(uint64_t row) const
	{
		return records.at(order ? order[row] : row);
	}
};

struct SortKey
{
	Field field; /* its kind says how it compares */
	bool descending;
	bool nulls_first;
};

/* What a field holds in some rows. */
struct Extent
{
	long long min; /* above max if there is no value */
	long long max;
	Cell text_bytes;
	unsigned has_nulls;

	void widen(const Extent &other)
	{
		min = std::min(min, other.min);
		max = std::max(max, other.max);
		has_nulls |= other.has_nulls;
	}
};

constexpr Extent EMPTY_EXTENT = {INT64_MAX, INT64_MIN, 0, 0};

inline Extent
extent_of(const HsColumn &column)
{
	return {column.min, column.max, 0, column.nulls != nullptr};
}

/* For each HS_WIRE_RESULT_ROWS of the selection, the extent of each field. (pack.cu) */
std::vector<Extent> measure(Stream &stream, Selection rows, const std::vector<Field> &fields);

/* Packs the rows as chunks, and passes on a few segments' worth at a time. (pack.cu) */
using ChunkReceiver = std::function<void(const Buffer<uint8_t> &chunks, uint32_t segments)>;
void pack(Stream &stream, Selection rows, const std::vector<Field> &fields,
		  const ChunkReceiver &receive);

/* Copies the strings that lie in `doomed` to the returned buffer, and repoints them. (pack.cu) */
Buffer<uint8_t> rescue_strings(Stream &stream, Records records, uint64_t first, uint64_t end,
							   const std::vector<Field> &fields, const Buffer<uint8_t> &doomed);

/* The order of the first `count` records. `bounds` is empty, or encloses each key. (sort.cu) */
Buffer<uint32_t> sort_by_keys(Stream &stream, Records records, uint32_t count,
							  const std::vector<SortKey> &keys, const std::vector<Extent> &bounds);

/* The same by their headers. Neither half of one is above that half of `last`. (sort.cu) */
Buffer<uint32_t> sort_by_place(Stream &stream, Records records, uint32_t count, Cell last);

/* Those of the first `count` records whose header is not 0; updates the count. (sort.cu) */
Buffer<uint32_t> select_groups(Stream &stream, Records records, uint32_t *count);

/* Copies the selected records to the front of `to`. (sort.cu) */
void gather_records(Stream &stream, Selection rows, Records to);

} // namespace hs

#endif
