/*
 * A stage, lowered for the pipeline kernel.
 *
 * Registers become slots, which are reused once their value is dead; constants and the row number
 * take none. A join that can match more than once becomes a loop: FIND, then NEXT at its head, and
 * AGAIN after the sink.
 */
#ifndef HS_CUDA_PROGRAM_H
#define HS_CUDA_PROGRAM_H

#include <memory>

#include "join.h"
#include "records.h"

namespace hs
{

/* A slot if it is not negative; otherwise one of these, or constant FIRST_CONSTANT - operand. */
using Operand = int16_t;
constexpr Operand ROW_OPERAND = -1;
constexpr Operand NULL_OPERAND = -2;
constexpr Operand FIRST_CONSTANT = -3;

/* Beside these, a step's op may be any HsOp that is not a constant. */
enum StepOp : uint8_t
{
	STEP_FIND = 250, /* starts a cursor over each row's candidates */
	STEP_NEXT,       /* takes a candidate from the cursor args[0] */
	STEP_AGAIN,      /* jumps back to STEP_NEXT if the cursor has more */
	STEP_SINK,
	STEP_END
};

/* What dispatch needs, in one 16-byte load. */
struct alignas(16) Step
{
	uint8_t op;
	uint8_t input;
	int16_t column; /* among the input's hs_wire_columns() */
	Operand result;
	int16_t jump; /* for a step that drops rows, where to go if none is left */
	Operand args[HS_MAX_ARGS];
};

struct Join
{
	JoinTable table;
	uint8_t type;
	bool has_match;
	int16_t next_step;
	Operand keys[HS_MAX_JOIN_KEYS];
};

struct Accumulator
{
	uint8_t op;
	uint8_t kind;
	uint8_t words;
	uint16_t offset; /* among the record's accumulators */
	Operand arg;
	Operand high;
};

constexpr int MAX_STEPS = HS_MAX_INSTRUCTIONS + 2 * HS_MAX_INPUTS + 2;

struct Program
{
	const uint8_t *pool;
	int slots;
	int sink;
	int noutputs;
	int nkeys;
	int naggregates;
	int first_nulls; /* these four count words of a record */
	int first_output;
	int first_accumulator;
	int accumulator_words;
	SortKey top_key;
	uint8_t key_kinds[HS_MAX_KEYS];
	Operand outputs[HS_MAX_OUTPUTS];
	Accumulator accumulators[HS_MAX_AGGREGATES];
	Join joins[HS_MAX_INPUTS];
	HsWord constants[HS_MAX_INSTRUCTIONS];
	Step steps[MAX_STEPS];
	HsInstruction instructions[MAX_STEPS]; /* each step's own, for its immediates */
};

struct Lowered
{
	std::unique_ptr<Program> program;
	int steps;
	std::vector<Field> fields;      /* the result's columns */
	std::vector<SortKey> sort_keys; /* none if the order is the source's */
	std::vector<int> sort_columns;  /* of the source, if each of those keys is a word of one */
};

/* `tables` has one for each input; `pool` is on the device. */
Lowered lower(const HsStage &stage, const uint8_t *pool, const JoinTable *tables);

inline bool
is_source_word(const HsInstruction &instruction)
{
	return instruction.op == HS_OP_LOAD && instruction.input == 0 && instruction.args[0] == 0 &&
		   instruction.kind == HS_WORD;
}

/* What an accumulator's first word holds over no rows. Its other words hold 0. */
HS_INLINE Cell
initial_value(const Accumulator &accumulator)
{
	if (accumulator.op == HS_AGG_FLOAT_SUM) /* -0.0 */
		return (Cell) INT64_MIN;
	if (accumulator.op < HS_AGG_MIN || accumulator.kind != HS_WORD)
		return 0;
	return (Cell) (accumulator.op == HS_AGG_MIN ? INT64_MAX : INT64_MIN);
}

/* Sets accumulators whose words are `stride` apart to their values over no rows. */
HS_INLINE void
clear_accumulators(const Program &program, Cell *cells, size_t stride)
{
	for (int i = 0; i < program.naggregates; i++)
	{
		Accumulator accumulator = program.accumulators[i];

		for (int word = 0; word < accumulator.words; word++)
			cells[(accumulator.offset + word) * stride] =
				word == 0 ? initial_value(accumulator) : 0;
	}
}

} // namespace hs

#endif
