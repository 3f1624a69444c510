/*
 * Records to chunks. One pass measures each field of each segment, the host lays the chunks out,
 * and a second pass fills them, as narrowly as the values allow. The backend uses them as they are.
 */
#include "kernel.cuh"
#include "records.h"

namespace hs
{
namespace
{

constexpr int PACK_THREADS = 256;
constexpr uint64_t SEGMENT_ROWS = HS_WIRE_RESULT_ROWS;
constexpr size_t MAX_PACKED_BYTES = 64 << 20; /* at a time, unless one segment is larger */

/* Every string starts 8-aligned, which the long ones need. */
HS_DEVICE Cell
stored_size(Cell text)
{
	return (hs_text_size((HsWord) text) + Cell{7}) & ~Cell{7};
}

/* Gives each lane its room with one atomic; in shared memory, a 64-bit one is a retry loop. */
HS_DEVICE Cell
warp_reserve(Cell *used, Cell bytes)
{
	Cell end = bytes;

#pragma unroll
	for (int distance = 1; distance < WARP; distance *= 2)
	{
		Cell before = __shfl_sync(ALL_LANES, end, (lane_number() - distance) & (WARP - 1));

		end += lane_number() >= distance ? before : 0;
	}

	Cell first = lane_number() == WARP - 1 && end != 0 ? atomicAdd(used, end) : 0;

	return __shfl_sync(ALL_LANES, first, WARP - 1) + end - bytes;
}

/* The whole warp calls this, with 0 for no string. Returns where the lane's copy is in `heap`. */
HS_DEVICE Cell
copy_string(Cell text, uint8_t *heap, Cell *used)
{
	constexpr uint32_t SHORT = 64;
	uint32_t size = text == 0 ? 0 : hs_text_size((HsWord) text);
	Cell offset = warp_reserve(used, text == 0 ? 0 : stored_size(text));

	for (uint32_t i = 0; size <= SHORT && i < size; i++)
		heap[offset + i] = hs_address((HsWord) text)[i];
	/* All lanes help with each long one. */
	for (unsigned rest = __ballot_sync(ALL_LANES, size > SHORT); rest != 0; rest &= rest - 1)
	{
		int owner = __ffs((int) rest) - 1;
		const uint8_t *from = hs_address((HsWord) __shfl_sync(ALL_LANES, text, owner));
		uint8_t *to = heap + __shfl_sync(ALL_LANES, offset, owner);
		uint32_t length = __shfl_sync(ALL_LANES, size, owner);

		for (uint32_t i = lane_number(); i < length; i += WARP)
			to[i] = from[i];
	}
	return offset;
}

HS_DEVICE uint32_t
rows_in_segment(const Selection &rows, uint64_t segment)
{
	uint64_t left = rows.count - segment * SEGMENT_ROWS;

	return (uint32_t) (left < SEGMENT_ROWS ? left : SEGMENT_ROWS);
}

/* In these two, a block has one field of one segment. Neighbours share their records in L2. */
__global__ void
measure_fields(Selection rows, const Field *fields, unsigned nfields, Extent *extents)
{
	uint64_t segment = blockIdx.x / nfields;
	Field field = fields[blockIdx.x % nfields];
	Extent mine = {INT64_MAX, INT64_MIN, 0, 0};

	for (uint32_t row = threadIdx.x; row < rows_in_segment(rows, segment); row += blockDim.x)
	{
		const Cell *record = rows.at(segment * SEGMENT_ROWS + row);
		long long word = (long long) record[field.word];

		if (field_is_null(record, field))
			mine.has_nulls = 1;
		else if (field.kind != HS_WORD)
			mine.text_bytes += stored_size(word);
		else
		{
			mine.min = min(mine.min, word);
			mine.max = max(mine.max, word);
		}
	}
	mine.min = warp_reduce(mine.min, [](long long a, long long b) { return min(a, b); });
	mine.max = warp_reduce(mine.max, [](long long a, long long b) { return max(a, b); });
	mine.text_bytes = warp_sum(mine.text_bytes);
	mine.has_nulls = __any_sync(ALL_LANES, mine.has_nulls);
	if (lane_number() == 0)
	{
		atomicMin(&extents[blockIdx.x].min, mine.min);
		atomicMax(&extents[blockIdx.x].max, mine.max);
		atomicAdd(&extents[blockIdx.x].text_bytes, mine.text_bytes);
		atomicOr(&extents[blockIdx.x].has_nulls, mine.has_nulls);
	}
}

struct PlacedChunk
{
	HsChunk header;
	uint64_t offset;
};

__global__ void
pack_fields(Selection rows, uint64_t first_segment, const Field *fields, unsigned nfields,
			const PlacedChunk *chunks, uint8_t *packed)
{
	__shared__ Cell text_bytes;
	uint64_t segment = first_segment + blockIdx.x / nfields;
	uint32_t count = rows_in_segment(rows, segment);
	Field field = fields[blockIdx.x % nfields];
	const HsChunk &header = chunks[blockIdx.x].header;
	uint8_t *start = packed + chunks[blockIdx.x].offset;

	if (threadIdx.x == 0)
	{
		*(HsChunk *) start = header;
		text_bytes = 0;
	}
	__syncthreads();
	for (uint32_t row = threadIdx.x; row - lane_number() < count; row += blockDim.x)
	{
		const Cell *record = row < count ? rows.at(segment * SEGMENT_ROWS + row) : nullptr;
		bool null = !record || field_is_null(record, field);
		Cell code = null ? 0 : record[field.word] - (Cell) header.base;

		if (header.strings)
			code = copy_string(code, start + header.strings, &text_bytes);
		if (record)
			store_code(start + header.codes, header.width, row, code);
		if (record && header.nulls)
			start[header.nulls + row] = null;
	}
}

struct Rescue
{
	Records records;
	uint64_t first;
	uint64_t count;
	const Field *fields; /* the text ones */
	unsigned nfields;
	Cell doomed;
	Cell doomed_bytes;

	/* Null unless the i-th word needs rescuing. */
	HS_DEVICE Cell *word(uint64_t i) const
	{
		if (i >= count * nfields)
			return nullptr;

		Cell *text = &records.at(first + i / nfields)[fields[i % nfields].word];

		return *text - doomed < doomed_bytes ? text : nullptr;
	}
};

__global__ void
measure_rescue(Rescue rescue, Cell *total)
{
	Cell bytes = 0;

	HS_FOR_EACH(i, rescue.count * rescue.nfields)
	{
		if (const Cell *text = rescue.word(i))
			bytes += stored_size(*text);
	}
	bytes = warp_sum(bytes);
	if (lane_number() == 0 && bytes != 0)
		atomicAdd(total, bytes);
}

__global__ void
move_strings(Rescue rescue, uint8_t *heap, Cell *used)
{
	HS_FOR_EACH(i, (rescue.count * rescue.nfields + WARP - 1) / WARP * WARP)
	{
		Cell *text = rescue.word(i);
		Cell offset = copy_string(text ? *text : 0, heap, used);

		if (text)
			*text = (Cell) hs_address_word(heap + offset);
	}
}

HsChunk
lay_out(const Extent &extent, Field field, uint64_t rows)
{
	bool text = field.kind != HS_WORD;
	HsChunk chunk = {};

	chunk.min = extent.min;
	chunk.max = extent.max;
	chunk.base = extent.min <= extent.max ? extent.min : 0;
	chunk.width = hs_code_width(text ? extent.text_bytes : span_of(extent.min, extent.max));
	chunk.codes = hs_wire_align(sizeof(HsChunk));
	chunk.size = chunk.codes + hs_wire_align(rows * chunk.width);
	if (extent.has_nulls)
		chunk.nulls = std::exchange(chunk.size, chunk.size + hs_wire_align(rows));
	if (text)
		chunk.strings = std::exchange(chunk.size, chunk.size + extent.text_bytes);
	chunk.size = hs_wire_align(chunk.size + HS_TEXT_SLACK);
	return chunk;
}

} // namespace

std::vector<Extent>
measure(Stream &stream, Selection rows, const std::vector<Field> &fields)
{
	size_t count = divide_up(rows.count, SEGMENT_ROWS) * fields.size();
	Buffer<Field> device_fields(stream, fields);
	Buffer<Extent> extents(stream, std::vector<Extent>(count, EMPTY_EXTENT));

	stream.launch(measure_fields, count, PACK_THREADS, 0, rows, device_fields.get(), fields.size(),
				  extents.get());
	return extents.download();
}

void
pack(Stream &stream, Selection rows, const std::vector<Field> &fields, const ChunkReceiver &receive)
{
	std::vector<Extent> extents = measure(stream, rows, fields);
	Buffer<Field> device_fields(stream, fields);
	size_t most_bytes = std::min(MAX_PACKED_BYTES, stream.device.limit / 32);

	for (uint64_t segment = 0; segment * SEGMENT_ROWS < rows.count;)
	{
		uint64_t first = segment;
		std::vector<PlacedChunk> chunks;
		size_t bytes = 0;

		for (; segment * SEGMENT_ROWS < rows.count && bytes <= most_bytes; segment++)
			for (size_t i = 0; i < fields.size(); i++)
			{
				chunks.push_back(
					{lay_out(extents[segment * fields.size() + i], fields[i],
							 std::min(rows.count - segment * SEGMENT_ROWS, SEGMENT_ROWS)),
					 bytes});
				bytes += chunks.back().header.size;
			}

		Buffer<PlacedChunk> device_chunks(stream, chunks);
		/* The padding must not carry off what another query left in this memory. */
		auto packed = Buffer<uint8_t>::zeroed(stream, bytes);

		stream.launch(pack_fields, chunks.size(), PACK_THREADS, 0, rows, first, device_fields.get(),
					  fields.size(), device_chunks.get(), packed.get());
		receive(packed, segment - first);
	}
}

Buffer<uint8_t>
rescue_strings(Stream &stream, Records records, uint64_t first, uint64_t end,
			   const std::vector<Field> &fields, const Buffer<uint8_t> &doomed)
{
	std::vector<Field> texts;

	std::copy_if(fields.begin(), fields.end(), std::back_inserter(texts),
				 [](Field field) { return field.kind != HS_WORD; });
	if (texts.empty() || first == end || doomed.size() == 0)
		return {};

	Buffer<Field> device_texts(stream, texts);
	auto counters = Buffer<Cell>::zeroed(stream, 2);
	Rescue rescue = {records,
					 first,
					 end - first,
					 device_texts.get(),
					 (unsigned) texts.size(),
					 (Cell) hs_address_word(doomed.get()),
					 doomed.bytes()};

	stream.launch_over(measure_rescue, rescue.count * texts.size(), rescue, counters.get());

	Cell bytes = counters.download()[0];

	if (bytes == 0)
		return {};

	Buffer<uint8_t> heap(stream, bytes + HS_TEXT_SLACK);

	stream.launch_over(move_strings, rescue.count * texts.size(), rescue, heap.get(),
					   counters.get() + 1);
	return heap;
}

} // namespace hs
