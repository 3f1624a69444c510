/*
 * Held inputs on the device: their columns made whole, and a join's table over them.
 *
 * A table leads from a key to the first of its rows, and `next` chains the rows with that key.
 * Rows are stored plus one, so that 0 means none.
 */
#ifndef HS_CUDA_JOIN_H
#define HS_CUDA_JOIN_H

#include "batch.h"

namespace hs
{

enum JoinLayout : uint8_t
{
	JOIN_DIRECT, /* one dense word, or no key: `heads` is indexed by key - min */
	JOIN_NARROW, /* one word that spans under 2^32: a slot holds key - min, and the row */
	JOIN_HASHED  /* a slot holds 32 bits of the hash, and the row, whose keys must be compared */
};

struct JoinTable
{
	const HsColumn *columns;
	uint32_t *heads;
	Cell *slots;
	uint32_t *next; /* null if no key repeats */
	int64_t min;
	uint64_t span;
	uint8_t bits; /* log2 of the number of slots */
	uint8_t layout;
	uint8_t nkeys;
	uint8_t key_kinds[HS_MAX_JOIN_KEYS];
	int16_t key_columns[HS_MAX_JOIN_KEYS];
};

class HeldInput
{
  public:
	void add(Batch batch);

	/* Once every batch has been added. */
	JoinTable build(Stream &stream, const HsStage &stage, int input);

  private:
	void concatenate(Stream &stream, const HsWireColumns &used);
	void index(Stream &stream, JoinTable *table);

	std::vector<Buffer<uint8_t>> memory_;
	Batch pieces_; /* the segments as they came */
	int64_t rows_ = 0;
	std::vector<HsColumn> columns_;
	Buffer<HsColumn> device_columns_;
	Buffer<uint32_t> heads_;
	Buffer<Cell> slots_;
	Buffer<uint32_t> next_;
};

} // namespace hs

#endif
