/*
 * The steps of a join.
 *
 * A cursor is a slot whose word holds an item's next candidate, plus one, and whether it has
 * matched. An item that did not enter the join has a cursor of 0.
 */
#ifndef HS_CUDA_PROBE_CUH
#define HS_CUDA_PROBE_CUH

#include "join.cuh"
#include "tile.cuh"

namespace hs
{

constexpr Cell CURSOR_UNMATCHED = Cell{1} << 32;
constexpr Cell CURSOR_MATCHED = Cell{1} << 33;

/* One word for a key. All of a lane's first loads are in flight before it looks at any. */
HS_DEVICE void
find_word(const JoinTable &table, const Vector &keys, Mask wanted, uint32_t (&heads)[ITEMS])
{
	uint32_t offsets[ITEMS];
	int bits = table.bits;

	HS_FOR_ITEMS(i)
	{
		uint64_t offset = (uint64_t) keys.words[i] - (uint64_t) table.min;

		wanted &= ~((Mask) (offset > table.span) << i);
		offsets[i] = (uint32_t) offset;
	}
	if (table.layout == JOIN_DIRECT)
	{
		HS_FOR_ITEMS(i) heads[i] = has(wanted, i) ? __ldg(&table.heads[offsets[i]]) : 0;
		return;
	}

	const Cell *slots = table.slots;
	uint32_t at[ITEMS];

	HS_FOR_ITEMS(i)
	{
		at[i] = (uint32_t) home_slot(hs_hash_word(0, (uint64_t) keys.words[i]), bits);
		heads[i] = 0;
	}
	while (wanted != 0)
	{
		Cell seen[ITEMS];

		HS_FOR_ITEMS(i) seen[i] = has(wanted, i) ? __ldg(&slots[at[i]]) : 0;
		HS_FOR_ITEMS(i)
		{
			if (seen[i] != 0 && seen[i] >> 32 == offsets[i])
				heads[i] = (uint32_t) seen[i];
			if (seen[i] == 0 || heads[i] != 0)
				wanted &= ~(1U << i);
			at[i] = (uint32_t) next_slot(at[i], bits);
		}
	}
}

HS_DEVICE uint32_t
find_hashed(const Tile &tile, const Join &join, unsigned item)
{
	const JoinTable &table = join.table;
	auto key = [&](int i) { return tile.word(join.keys[i], item); };
	uint64_t hash = join_hash(table, key);

	for (uint64_t slot = home_slot(hash, table.bits);; slot = next_slot(slot, table.bits))
	{
		Cell seen = __ldg(&table.slots[slot]);

		if (seen == 0 ||
			(seen >> 32 == (uint32_t) hash && join_keys_equal(table, (uint32_t) seen - 1, key)))
			return (uint32_t) seen;
	}
}

/* Each live item's first candidate plus one, or 0. */
HS_DEVICE void
find_candidates(const Tile &tile, const Join &join, uint32_t (&heads)[ITEMS])
{
	Mask wanted = tile.alive;

	for (int i = 0; i < join.table.nkeys; i++)
		wanted &= ~tile.nulls(join.keys[i]);
	if (join.table.layout != JOIN_HASHED)
	{
		find_word(join.table, join.table.nkeys == 0 ? Vector{} : tile.read(join.keys[0]), wanted,
				  heads);
		return;
	}
	HS_FOR_ITEMS(i) heads[i] = 0;
	HS_FOR_BITS(item, wanted)
	{
		uint32_t head = find_hashed(tile, join, item);

		HS_FOR_ITEMS(i) heads[i] = i == (int) item ? head : heads[i];
	}
}

/* STEP_FIND; or HS_OP_PROBE, the whole of a join that has no condition and goes on at most once. */
HS_DEVICE void
start_join(Tile &tile, const Step &step, const Join &join)
{
	uint32_t heads[ITEMS];
	Mask found = 0;
	Vector result;

	find_candidates(tile, join, heads);
	HS_FOR_ITEMS(i)
	{
		found |= (Mask) (heads[i] != 0) << i;
		if (step.op == STEP_FIND)
			result.words[i] = has(tile.alive, i) ? (HsWord) (heads[i] | CURSOR_UNMATCHED) : 0;
		else
			result.words[i] = (HsWord) heads[i] - 1;
	}
	result.nulls = ~found;
	tile.write(step.result, result);
	if (step.op == HS_OP_PROBE && join.type != HS_JOIN_LEFT)
		tile.alive &= join.type == HS_JOIN_ANTI ? ~found : found;
}

HS_DEVICE void
next_candidates(Tile &tile, const Step &step, const Join &join)
{
	const uint32_t *next = join.table.next;
	Vector cursors = tile.read(step.args[0]);
	Vector rows;
	Mask found = 0;
	Mask entered = cursors.nonzero();

	HS_FOR_ITEMS(i)
	{
		uint32_t candidate = (uint32_t) cursors.words[i];
		Cell state = join.has_match ? (Cell) cursors.words[i] - candidate : 0;

		found |= (Mask) (candidate != 0) << i;
		rows.words[i] = (HsWord) candidate - 1;
		cursors.words[i] = (HsWord) (state | (next && candidate ? __ldg(&next[candidate - 1]) : 0));
	}
	rows.nulls = ~found;
	tile.write(step.args[0], cursors);
	tile.write(step.result, rows);
	tile.alive = join.type == HS_JOIN_LEFT && !join.has_match ? entered : found;
}

HS_DEVICE bool
any_candidates(const Tile &tile, Operand cursor)
{
	bool more = false;

	HS_FOR_ITEMS(i) more |= (uint32_t) tile.cell(cursor, i) != 0;
	return __any_sync(ALL_LANES, more);
}

/* Returns true if a semi or anti join must try further candidates before it can go on. */
HS_DEVICE bool
judge_candidates(Tile &tile, const Step &step, const Join &join)
{
	Mask matches = tile.alive & tile.read(step.args[0]).is_true();
	Operand cursor = step.args[1];
	Mask matched = 0;
	Mask exhausted = 0;

	HS_FOR_ITEMS(i)
	{
		Cell &state = tile.cell(cursor, i);

		if (has(matches, i))
			state = join.type >= HS_JOIN_SEMI ? CURSOR_MATCHED : (uint32_t) state;
		matched |= (Mask) (state == CURSOR_MATCHED) << i;
		exhausted |= (Mask) (state == CURSOR_UNMATCHED) << i;
		if (join.type == HS_JOIN_LEFT && state == CURSOR_UNMATCHED)
			state = 0;
	}
	if (join.type >= HS_JOIN_SEMI)
	{
		tile.alive = join.type == HS_JOIN_SEMI ? matched : exhausted;
		return any_candidates(tile, cursor);
	}
	tile.alive = join.type == HS_JOIN_LEFT ? matches | exhausted : matches;
	tile.null_bits(step.result) = (uint8_t) (~matches & ALL_ITEMS);
	return false;
}

} // namespace hs

#endif
