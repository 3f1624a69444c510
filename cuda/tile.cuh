/*
 * A tile: the rows that a warp takes through the program together.
 *
 * Lane l has rows first + l, first + l + 32, and so on: its items. It reads and writes only its own
 * part of each slot, so no step needs a barrier, and a warp's accesses fall in distinct banks.
 */
#ifndef HS_CUDA_TILE_CUH
#define HS_CUDA_TILE_CUH

#include "kernel.cuh"
#include "pipeline.h"

/* Arrays stay in registers only while their indexes are constants. */
#define HS_FOR_ITEMS(item) _Pragma("unroll") for (int item = 0; item < hs::ITEMS; item++)

/* One copy of a long body, in which a lane passes over its idle items to the next live one. */
#define HS_FOR_BITS(item, mask)                                                                    \
	for (unsigned left = (mask), item; left != 0 && (item = __ffs((int) left) - 1, true);          \
		 left &= left - 1)

namespace hs
{

using Mask = unsigned; /* a bit for each item */
constexpr Mask ALL_ITEMS = (1 << ITEMS) - 1;

HS_DEVICE bool
has(Mask mask, unsigned item)
{
	return mask >> item & 1;
}

struct Vector
{
	HsWord words[ITEMS];
	Mask nulls;

	HS_DEVICE Mask nonzero() const
	{
		Mask mask = 0;

		HS_FOR_ITEMS(i) mask |= (Mask) (words[i] != 0) << i;
		return mask;
	}

	HS_DEVICE Mask is_true() const
	{
		return nonzero() & ~nulls;
	}

	HS_DEVICE Mask is_false() const
	{
		return ~nonzero() & ~nulls;
	}

	static HS_DEVICE Vector from_bits(Mask bits, Mask nulls)
	{
		Vector vector;

		HS_FOR_ITEMS(i) vector.words[i] = has(bits, i);
		vector.nulls = nulls;
		return vector;
	}
};

struct Tile
{
	const Program *program;
	Cell *slots;        /* the warp's */
	uint32_t first_row; /* this lane's */
	Mask alive;
	HsFault fault;

	HS_DEVICE Cell &cell(Operand slot, unsigned item) const
	{
		return slots[slot * (unsigned) SLOT_WORDS + item * WARP + lane_number()];
	}

	HS_DEVICE uint8_t &null_bits(Operand slot) const
	{
		return ((uint8_t *) &slots[slot * (unsigned) SLOT_WORDS + TILE_ROWS])[lane_number()];
	}

	HS_DEVICE Mask nulls(Operand operand) const
	{
		return operand >= 0 ? null_bits(operand) : operand == NULL_OPERAND ? ALL_ITEMS : 0;
	}

	HS_DEVICE HsWord word(Operand operand, unsigned item) const
	{
		if (operand >= 0)
			return (HsWord) cell(operand, item);
		if (operand <= FIRST_CONSTANT)
			return program->constants[FIRST_CONSTANT - operand];
		return first_row + item * WARP;
	}

	HS_DEVICE Vector read(Operand operand) const
	{
		Vector vector;

		if (operand >= 0)
			HS_FOR_ITEMS(i) vector.words[i] = (HsWord) cell(operand, i);
		else
			HS_FOR_ITEMS(i) vector.words[i] = word(operand, i);
		vector.nulls = nulls(operand);
		return vector;
	}

	HS_DEVICE void write(Operand slot, const Vector &vector) const
	{
		HS_FOR_ITEMS(i) cell(slot, i) = (Cell) vector.words[i];
		null_bits(slot) = (uint8_t) (vector.nulls & ALL_ITEMS);
	}

	/* Stores an item's outputs and their NULL bits. */
	HS_DEVICE void write_outputs(Cell *record, unsigned item) const
	{
		int noutputs = program->noutputs;
		Cell *outputs = record + program->first_output;
		Cell bits = 0;

		for (int i = 0; i < noutputs; i++)
		{
			Operand output = program->outputs[i];
			bool null = has(nulls(output), item);

			outputs[i] = null ? 0 : (Cell) word(output, item);
			bits |= (Cell) null << i % 64;
			if (i % 64 == 63 || i == noutputs - 1)
			{
				record[program->first_nulls + i / 64] = bits;
				bits = 0;
			}
		}
	}
};

constexpr uint32_t NO_RECORD = UINT32_MAX;

/* Returns the first of `count` new records, or NO_RECORD; then every later request fails too. */
HS_DEVICE uint32_t
reserve_records(const PipelineArguments &arguments, unsigned count)
{
	Cell first = atomicAdd(&arguments.progress->requested, (Cell) count);

	if (first + count <= arguments.records.capacity)
		return (uint32_t) first;
	atomicMin(&arguments.progress->first_refused, first);
	return NO_RECORD;
}

} // namespace hs

#endif
