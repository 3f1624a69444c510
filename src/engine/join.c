/*
 * Join tables.
 *
 * Rows with the same key, or bucket, are chained by number. One integer key from a range that is
 * not too sparse is found without hashing: a bitmap tells whether it is there, and the count of set
 * bits before it is its chain. That is small enough to stay in the processor's cache. Other keys
 * are hashed to buckets, each with a small Bloom filter that turns most misses away.
 */
#include <stdatomic.h>

#include "engine/join.h"
#include "engine/scalar.h"

#define BUILD_ROWS 16384 /* per task */
#define BITS_PER_ROW 256 /* that a bitmap may take, beyond... */
#define FREE_BITS (1 << 22)

/* A link is a row's number + 1, or 0 for the end of a chain. */
struct HsJoinTable
{
	const HsJoin *join;
	const HsSegment *input;
	bool existence_only;
	uint32_t *next; /* NULL if no chain has a second row */

	HsWord min;
	uint64_t range;
	_Atomic uint64_t *bitmap; /* bit `range` is there too, and clear */
	uint32_t *ranks;          /* set bits before each word */
	_Atomic uint32_t *heads;  /* NULL if the rank is the row */
	_Atomic bool unordered;   /* some key is NULL, or not above the one before */

	int shift;
	_Atomic uint64_t *buckets; /* the filter above the link */
	HsWord *keys;              /* row by row */
};

#define RELAXED memory_order_relaxed

static int64_t
task_end(const HsJoinTable *table, int64_t task)
{
	return HS_MIN(table->input->rows, (task + 1) * BUILD_ROWS);
}

static const HsColumn *
key_column(const HsJoinTable *table, int key)
{
	return &table->input->columns[table->join->keys[key].column];
}

HS_INLINE uint32_t
rank_of(const HsJoinTable *table, uint64_t bit)
{
	uint64_t word = atomic_load_explicit(&table->bitmap[bit / 64], RELAXED);

	return table->ranks[bit / 64] + __builtin_popcountll(word & ((UINT64_C(1) << bit % 64) - 1));
}

static void
set_bits(void *arg, HsWorker *worker, int64_t task)
{
	HsJoinTable *table = arg;
	HsColumn column = *key_column(table, 0);
	int64_t start = task * BUILD_ROWS;
	int64_t end = task_end(table, task);
	int64_t previous = start > 0 ? hs_column_word(&column, start - 1) - table->min : -1;
	bool unordered = column.nulls != NULL;

	(void) worker;
	for (int64_t row = start; row < end; row++)
	{
		if (hs_column_is_null(&column, row))
			continue;

		int64_t bit = hs_column_word(&column, row) - table->min;
		uint64_t bits = UINT64_C(1) << (bit & 63);

		unordered |= bit <= previous;

		/* Neighbours in one word share an atomic operation. */
		for (previous = bit; row + 1 < end && column.nulls == NULL; row++)
		{
			int64_t following = hs_column_word(&column, row + 1) - table->min;

			if (following >> 6 != bit >> 6)
				break;
			bits |= UINT64_C(1) << (following & 63);
			unordered |= following <= previous;
			previous = following;
		}
		if (~atomic_load_explicit(&table->bitmap[bit >> 6], RELAXED) & bits)
			atomic_fetch_or_explicit(&table->bitmap[bit >> 6], bits, RELAXED);
	}
	if (unordered)
		table->unordered = true;
}

HS_SIMD static uint32_t
count_ranks(HsJoinTable *table, size_t nwords)
{
	uint32_t total = 0;

	for (size_t i = 0; i < nwords; i++)
	{
		table->ranks[i] = total;
		total += __builtin_popcountll(atomic_load_explicit(&table->bitmap[i], RELAXED));
	}
	return total;
}

HS_SIMD static void
chain_by_rank(void *arg, HsWorker *worker, int64_t task)
{
	HsJoinTable *table = arg;
	HsColumn column = *key_column(table, 0);

	(void) worker;
	for (int64_t row = task_end(table, task) - 1; row >= task * BUILD_ROWS; row--)
	{
		if (hs_column_is_null(&column, row))
			continue;

		_Atomic uint32_t *head =
			&table->heads[rank_of(table, hs_column_word(&column, row) - table->min)];

		if (table->next)
			table->next[row] = atomic_exchange_explicit(head, row + 1, RELAXED);
		else
			atomic_store_explicit(head, row + 1, RELAXED);
	}
}

static void
build_bitmap(HsRun *run, HsArena *arena, HsJoinTable *table, int64_t tasks)
{
	size_t nwords = table->range / 64 + 1;

	table->bitmap = HS_NEW_ZERO(arena, _Atomic uint64_t, nwords);
	hs_parallel_for(run, tasks, set_bits, table);
	if (table->existence_only)
		return;
	table->ranks = HS_NEW(arena, uint32_t, nwords);

	uint32_t distinct = count_ranks(table, nwords);

	if (!table->unordered)
		return;
	table->heads = HS_NEW_ZERO(arena, _Atomic uint32_t, distinct);
	if (distinct < table->input->rows)
		table->next = HS_NEW(arena, uint32_t, table->input->rows);
	hs_parallel_for(run, tasks, chain_by_rank, table);
}

HS_INLINE uint64_t
filter_bits(uint64_t hash)
{
	return UINT64_C(1) << (32 + (hash >> 16 & 31)) | UINT64_C(1) << (32 + (hash >> 21 & 31));
}

static void
chain_by_hash(void *arg, HsWorker *worker, int64_t task)
{
	HsJoinTable *table = arg;
	int nkeys = table->join->nkeys;
	int64_t end = task_end(table, task);
	uint64_t hashes[64];
	uint32_t rows[64];

	(void) worker;
	for (int64_t row = task * BUILD_ROWS; row < end;)
	{
		int n = 0;

		for (; n < 64 && row < end; row++)
		{
			uint64_t hash = 0;
			int k = 0;

			for (; k < nkeys && !hs_column_is_null(key_column(table, k), row); k++)
			{
				table->keys[row * nkeys + k] = hs_column_word(key_column(table, k), row);
				hash = hs_hash_key(hash, table->keys[row * nkeys + k], table->join->keys[k].kind);
			}
			__builtin_prefetch(&table->buckets[hash >> table->shift], 1);
			hashes[n] = hash;
			rows[n] = row;
			n += k == nkeys;
		}
		for (int i = 0; i < n; i++)
		{
			_Atomic uint64_t *bucket = &table->buckets[hashes[i] >> table->shift];
			uint64_t old = atomic_load_explicit(bucket, RELAXED);

			while (!atomic_compare_exchange_weak_explicit(
				bucket, &old, (old >> 32 << 32) | filter_bits(hashes[i]) | (rows[i] + 1), RELAXED,
				RELAXED))
				;
			table->next[rows[i]] = (uint32_t) old;
		}
	}
}

HsJoinTable *
hs_join_build(HsRun *run, const HsJoin *join, const HsSegment *input)
{
	HsArena *arena = &hs_run_worker(run, 0)->scratch;
	HsJoinTable *table = HS_NEW_ZERO(arena, HsJoinTable, 1);
	int64_t tasks = HS_DIVIDE_UP(input->rows, BUILD_ROWS);

	table->join = join;
	table->input = input;
	table->existence_only = join->type >= HS_JOIN_SEMI && join->match == HS_NO_REG;

	if (join->nkeys == 1 && join->keys[0].kind == HS_WORD)
	{
		const HsColumn *key = key_column(table, 0);
		uint64_t span = (uint64_t) key->max - key->min;

		if (key->min <= key->max && span < (uint64_t) input->rows * BITS_PER_ROW + FREE_BITS)
		{
			table->min = key->min;
			table->range = span + 1;
			build_bitmap(run, arena, table, tasks);
			return table;
		}
	}

	int bits = hs_bit_width(input->rows + input->rows / 2 + 64);

	table->shift = 64 - bits;
	table->buckets = HS_NEW_ZERO(arena, _Atomic uint64_t, (size_t) 1 << bits);
	table->next = HS_NEW(arena, uint32_t, input->rows);
	table->keys = HS_NEW(arena, HsWord, input->rows * join->nkeys);
	hs_parallel_for(run, tasks, chain_by_hash, table);
	return table;
}

HS_SIMD static void
start_by_rank(HsJoinCursor *cursor, const uint8_t *nulls, int count)
{
	const HsJoinTable *table = cursor->table;
	const uint64_t *bitmap = (const uint64_t *) table->bitmap;
	const HsWord *keys = cursor->keys[0];
	uint64_t min = table->min;
	uint64_t range = table->range;
	uint8_t present[HS_BATCH];

	for (int i = 0; i < count; i++)
	{
		uint64_t bit = HS_MIN(keys[i] - min, range);

		present[i] = bitmap[bit / 64] >> bit % 64 & 1;
	}
	if (nulls)
		for (int i = 0; i < count; i++)
			present[i] &= !nulls[i];

	int n = cursor->ncandidates = hs_mask_lanes(present, count, cursor->lanes);

	if (table->existence_only)
		return;
	for (int i = 0; i < n; i++)
		cursor->links[i] = rank_of(table, keys[cursor->lanes[i]] - min) + 1;
	if (table->heads)
		for (int i = 0; i < n; i++)
			cursor->links[i] = atomic_load_explicit(&table->heads[cursor->links[i] - 1], RELAXED);
}

HS_SIMD static void
start_by_hash(HsJoinCursor *cursor, const HsVector *registers, int count)
{
	const HsJoinTable *table = cursor->table;
	const HsJoin *join = table->join;
	const uint64_t *buckets = (const uint64_t *) table->buckets;
	uint64_t hashes[HS_BATCH];
	uint64_t found[HS_BATCH];
	uint8_t possible[HS_BATCH];

	memset(hashes, 0, count * sizeof(uint64_t));
	memset(possible, 1, count);
	for (int k = 0; k < join->nkeys; k++)
	{
		const uint8_t *nulls = registers[join->keys[k].probe].nulls;
		const HsWord *keys = cursor->keys[k];

		if (nulls)
			for (int i = 0; i < count; i++)
				possible[i] &= !nulls[i];
		if (join->keys[k].kind == HS_WORD)
			for (int i = 0; i < count; i++)
				hashes[i] = hs_hash_word(hashes[i], keys[i]);
		else
			for (int i = 0; i < count; i++)
				if (possible[i])
					hashes[i] = hs_hash_key(hashes[i], keys[i], join->keys[k].kind);
	}

	/* Nothing else in this loop, so that many cache misses overlap. */
	for (int i = 0; i < count; i++)
		found[i] = buckets[hashes[i] >> table->shift];
	for (int i = 0; i < count; i++)
		possible[i] &= (filter_bits(hashes[i]) & ~found[i]) == 0;
	cursor->ncandidates = hs_mask_lanes(possible, count, cursor->lanes);
	for (int i = 0; i < cursor->ncandidates; i++)
	{
		size_t row = (uint32_t) found[cursor->lanes[i]] - 1;

		cursor->links[i] = row + 1;
		__builtin_prefetch(&table->keys[row * join->nkeys]);
		__builtin_prefetch(&table->next[row]);
	}
}

void
hs_join_start(HsJoinCursor *cursor, const HsJoinTable *table, HsVector *registers, int count)
{
	const HsJoin *join = table->join;

	cursor->table = table;
	cursor->next_candidate = 0;
	memset(cursor->matched, 0, count);
	for (int k = 0; k < join->nkeys; k++)
		cursor->keys[k] = hs_vector_words(&registers[join->keys[k].probe], count);
	if (table->bitmap)
		start_by_rank(cursor, registers[join->keys[0].probe].nulls, count);
	else
		start_by_hash(cursor, registers, count);
}

/* `nkeys` are compared; with `words`, none of them is text. */
HS_INLINE int
walk_chains(HsJoinCursor *cursor, int nkeys, bool words, HsLane *restrict lanes,
			HsWord *restrict rows)
{
	const HsJoinTable *table = cursor->table;
	const uint32_t *next = table->next;
	bool once = table->existence_only;
	bool skip_matched = table->join->type >= HS_JOIN_SEMI;
	int candidate = cursor->next_candidate;
	int n = 0;

	for (; candidate < cursor->ncandidates; candidate++)
	{
		HsLane lane = cursor->lanes[candidate];
		uint32_t link = skip_matched && cursor->matched[lane] ? 0 : cursor->links[candidate];

		while (link != 0)
		{
			size_t row = link - 1;
			bool equal = true;

			for (int k = 0; k < nkeys; k++)
				equal &= hs_key_equal(table->keys[row * nkeys + k], cursor->keys[k][lane],
									  words ? HS_WORD : table->join->keys[k].kind);
			if (equal && n == HS_BATCH)
				break;
			if (equal)
			{
				lanes[n] = lane;
				rows[n++] = (HsWord) row;
			}
			link = once && equal ? 0 : next[row];
		}
		if (link != 0)
		{
			cursor->links[candidate] = link;
			break;
		}
	}
	cursor->next_candidate = candidate;
	return n;
}

HS_SIMD int
hs_join_next(HsJoinCursor *cursor, HsLane *lanes, HsWord *rows)
{
	const HsJoinTable *table = cursor->table;
	int nkeys = table->join->nkeys;
	bool words = true;

	if (table->next == NULL)
	{
		int n = cursor->next_candidate = cursor->ncandidates;

		memcpy(lanes, cursor->lanes, n * sizeof(HsLane));
		for (int i = 0; i < n && !table->existence_only; i++)
			rows[i] = cursor->links[i] - 1;
		return n;
	}
	if (table->bitmap)
		return walk_chains(cursor, 0, true, lanes, rows);
	for (int k = 0; k < nkeys; k++)
		words &= table->join->keys[k].kind == HS_WORD;
	if (words && nkeys == 1)
		return walk_chains(cursor, 1, true, lanes, rows);
	if (words && nkeys == 2)
		return walk_chains(cursor, 2, true, lanes, rows);
	return walk_chains(cursor, nkeys, false, lanes, rows);
}
