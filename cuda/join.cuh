/*
 * Where a key belongs in a join's table, for both the build and the probe.
 */
#ifndef HS_CUDA_JOIN_CUH
#define HS_CUDA_JOIN_CUH

#include "join.h"
#include "kernel.cuh"

namespace hs
{

/* Slots are probed linearly from here; the table is at most half full. */
HS_DEVICE uint64_t
home_slot(uint64_t hash, int bits)
{
	return hash >> (64 - bits);
}

HS_DEVICE uint64_t
next_slot(uint64_t slot, int bits)
{
	return (slot + 1) & ((UINT64_C(1) << bits) - 1);
}

/* In these two, key(i) is the i-th key of the row that is being placed or looked up. */
template <typename Key>
HS_DEVICE uint64_t
join_hash(const JoinTable &table, Key key)
{
	uint64_t hash = 0;

	for (int i = 0; i < table.nkeys; i++)
		hash = hs_hash_key(hash, key(i), table.key_kinds[i]);
	return hash;
}

template <typename Key>
HS_DEVICE bool
join_keys_equal(const JoinTable &table, uint32_t row, Key key)
{
	for (int i = 0; i < table.nkeys; i++)
		if (!hs_key_equal(key(i), hs_column_word(&table.columns[table.key_columns[i]], row),
						  table.key_kinds[i]))
			return false;
	return true;
}

} // namespace hs

#endif
