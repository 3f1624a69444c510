/*
 * Builds held inputs; see join.h.
 */
#include "join.cuh"

namespace hs
{
namespace
{

constexpr uint32_t STRIP_TILE = 128;
constexpr int64_t BUILD_LAUNCH_ROWS = 1 << 24;

/* Here a segment's `sequence` is its first row in the whole. A warp copies a strip. */
__global__ void
concatenate_columns(const Strip *strips, uint64_t nstrips, const Segment *segments,
					const HsColumn *pieces, const HsColumn *columns, int ncolumns)
{
	HS_FOR_EACH(thread, nstrips * WARP)
	{
		Strip strip = strips[thread / WARP];
		Segment segment = segments[strip.segment];

		for (int i = 0; i < ncolumns; i++)
		{
			HsColumn from = pieces[segment.first_column + i];
			HsColumn to = columns[i];

			for (uint32_t row = strip.first + lane_number(); row < strip.end; row += WARP)
			{
				store_code(const_cast<void *>(to.codes), to.width, segment.sequence + row,
						   (uint64_t) hs_column_word(&from, row) - (uint64_t) to.base);
				if (to.nulls)
					const_cast<uint8_t *>(to.nulls)[segment.sequence + row] =
						hs_column_is_null(&from, row);
			}
		}
	}
}

/* Makes the row the first of its key, and returns the one that was. */
HS_DEVICE uint32_t
insert_row(const JoinTable &table, uint32_t row)
{
	auto key = [&](int i) { return hs_column_word(&table.columns[table.key_columns[i]], row); };
	uint64_t offset = table.nkeys == 0 ? 0 : (uint64_t) key(0) - (uint64_t) table.min;

	if (table.layout == JOIN_DIRECT)
		return atomicExch(&table.heads[offset], row + 1);

	uint64_t hash = join_hash(table, key);
	uint32_t tag = (uint32_t) (table.layout == JOIN_NARROW ? offset : hash);
	Cell mine = (Cell) tag << 32 | (row + 1);

	for (uint64_t slot = home_slot(hash, table.bits);; slot = next_slot(slot, table.bits))
	{
		Cell seen = atomicCAS(&table.slots[slot], 0, mine);

		if (seen == 0)
			return 0;
		/* A slot never changes its key, so no retry is needed. */
		if (seen >> 32 == tag &&
			(table.layout == JOIN_NARROW || join_keys_equal(table, (uint32_t) seen - 1, key)))
			return (uint32_t) atomicExch(&table.slots[slot], mine);
	}
}

__global__ void
build_join_table(const __grid_constant__ JoinTable table, uint32_t first, uint32_t count,
				 unsigned *repeats)
{
	bool repeated = false;

	HS_FOR_EACH(i, count)
	{
		uint32_t row = first + (uint32_t) i;
		bool null = false;

		for (int k = 0; k < table.nkeys; k++)
			null |= hs_column_is_null(&table.columns[table.key_columns[k]], row);

		uint32_t next = null ? 0 : insert_row(table, row);

		table.next[row] = next;
		repeated |= next != 0;
	}
	if (repeated)
		*repeats = 1;
}

} // namespace

void
HeldInput::add(Batch batch)
{
	for (const Segment &segment : batch.segments)
		rows_ += segment.rows;
	if (rows_ > HS_MAX_HELD_ROWS)
		throw StageFault{HS_FAULT_LIMIT};
	pieces_.add_segments(batch);
	memory_.push_back(std::move(batch.data));
}

void
HeldInput::concatenate(Stream &stream, const HsWireColumns &used)
{
	std::vector<Buffer<uint8_t>> received = std::move(memory_);
	bool has_text = false;
	int64_t first_row = 0;

	memory_.clear();
	std::sort(pieces_.segments.begin(), pieces_.segments.end(),
			  [](const Segment &a, const Segment &b) { return a.sequence < b.sequence; });
	for (Segment &segment : pieces_.segments)
		segment.sequence = std::exchange(first_row, first_row + segment.rows);

	for (int i = 0; i < used.count; i++)
	{
		HsColumn whole = {};
		bool has_nulls = false;

		whole.min = INT64_MAX;
		whole.max = INT64_MIN;
		for (const Segment &segment : pieces_.segments)
		{
			const HsColumn &piece = pieces_.columns[segment.first_column + i];

			has_nulls |= piece.nulls != nullptr;
			if (piece.min <= piece.max)
			{
				whole.min = std::min(whole.min, piece.min);
				whole.max = std::max(whole.max, piece.max);
			}
		}
		has_text |= used.kinds[i] != HS_WORD;
		whole.base = used.kinds[i] == HS_WORD ? whole.min : 0;
		whole.width = used.kinds[i] == HS_WORD ? hs_code_width(span_of(whole.min, whole.max)) : 8;
		whole.codes = memory_.emplace_back(stream, rows_ * whole.width).get();
		whole.nulls = memory_.emplace_back(stream, has_nulls ? rows_ : 0).get();
		columns_.push_back(whole);
	}
	device_columns_ = Buffer<HsColumn>(stream, columns_);

	Buffer<Strip> strips(
		stream, cut_into_strips(pieces_.segments, STRIP_TILE, stream.device.multiprocessors * 64));
	Buffer<Segment> segments(stream, pieces_.segments);
	Buffer<HsColumn> pieces(stream, pieces_.columns);

	stream.launch_over(concatenate_columns, strips.size() * WARP, strips.get(), strips.size(),
					   segments.get(), pieces.get(), device_columns_.get(), used.count);
	if (has_text) /* the strings stay where they arrived */
		std::move(received.begin(), received.end(), std::back_inserter(memory_));
}

void
HeldInput::index(Stream &stream, JoinTable *table)
{
	table->layout = table->nkeys == 0 ? JOIN_DIRECT : JOIN_HASHED;
	if (table->nkeys == 1 && table->key_kinds[0] == HS_WORD)
	{
		const HsColumn &key = columns_[table->key_columns[0]];

		table->min = key.min;
		table->span = span_of(key.min, key.max);
		if (table->span <=
			UINT32_MAX) /* direct while that is not much larger than slots would be */
			table->layout = table->span <= (uint64_t) rows_ * 8 + 4096 ? JOIN_DIRECT : JOIN_NARROW;
	}
	if (table->layout == JOIN_DIRECT)
		heads_ = Buffer<uint32_t>::zeroed(stream, table->span + 1);
	else
	{
		table->bits = (uint8_t) bit_length(std::max<int64_t>(rows_, 1) * 2 - 1);
		slots_ = Buffer<Cell>::zeroed(stream, size_t{1} << table->bits);
	}
	next_ = Buffer<uint32_t>(stream, rows_);
	table->heads = heads_.get();
	table->slots = slots_.get();
	table->next = next_.get();

	auto repeats = Buffer<unsigned>::zeroed(stream, 1);

	for (int64_t first = 0; first < rows_; first += BUILD_LAUNCH_ROWS)
	{
		int64_t count = std::min(rows_ - first, BUILD_LAUNCH_ROWS);

		stream.launch_over(build_join_table, count, *table, first, count, repeats.get());
	}
	if (!repeats.download()[0])
	{
		next_ = {};
		table->next = nullptr;
	}
}

JoinTable
HeldInput::build(Stream &stream, const HsStage &stage, int input)
{
	const HsJoin &join = stage.joins[input];
	HsWireColumns used;
	JoinTable table = {};

	hs_wire_columns(&stage, input, &used);
	concatenate(stream, used);
	table.columns = device_columns_.get();
	if (join.type == HS_JOIN_NONE)
		return table;

	table.nkeys = join.nkeys;
	for (int i = 0; i < join.nkeys; i++)
	{
		table.key_kinds[i] = join.keys[i].kind;
		table.key_columns[i] = (int16_t) hs_wire_position(&used, join.keys[i].column);
	}
	index(stream, &table);
	return table;
}

} // namespace hs
