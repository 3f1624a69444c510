/*
 * Operations on vectors of words.
 *
 * Each loop is hs_apply() with a constant operation. A loop first runs over every lane, NULL or
 * not, without branches; only if that meets a fault is it repeated with care. Where the bounds of
 * the arguments rule overflow out, the wrapping form of an operation runs instead.
 */
#include "engine/compute.h"
#include "engine/encode.h"
#include "engine/scalar.h"

/* Up to this many steps, a pass over the batch for each is faster than a search for each row. */
#define MAX_SWEPT_STEPS 24

typedef struct Operands
{
	const HsInstruction *instruction;
	const uint8_t *pool;
	const HsWord *words[HS_MAX_ARGS];
	int count;
} Operands;

HS_INLINE unsigned
apply_to_all(int op, int nargs, const Operands *operands, HsWord *restrict out)
{
	HsInstruction instruction = *operands->instruction;
	const uint8_t *pool = operands->pool;
	const HsWord *a = operands->words[0];
	const HsWord *b = operands->words[1];
	const HsWord *c = operands->words[2];
	const HsWord *d = operands->words[3];
	int count = operands->count;
	unsigned faults = 0;

	for (int i = 0; i < count; i++)
	{
		HsFault fault = HS_FAULT_NONE;

		out[i] = hs_apply(op, &instruction, pool, a[i], nargs > 1 ? b[i] : 0, nargs > 2 ? c[i] : 0,
						  nargs > 3 ? d[i] : 0, &fault);
		faults |= fault;
	}
	return faults;
}

/* Returns whether some lane, perhaps a NULL one, was at fault. */
HS_SIMD static bool
apply_quickly(int op, const Operands *operands, HsWord *restrict out)
{
	switch (op)
	{
#define APPLY(name, nargs)                                                                         \
	case HS_OP_##name:                                                                             \
		return apply_to_all(HS_OP_##name, nargs, operands, out);
		HS_WORD_OPS(APPLY)
#undef APPLY
		default:
			return false;
	}
}

static HsFault
find_fault(const Operands *operands, const HsVector *result)
{
	const HsWord *const *words = operands->words;
	HsFault fault = HS_FAULT_NONE;

	for (int i = 0; i < operands->count && fault == HS_FAULT_NONE; i++)
		if (!hs_lane_is_null(result, i))
			hs_apply(operands->instruction->op, operands->instruction, operands->pool, words[0][i],
					 words[1][i], words[2][i], words[3][i], &fault);
	return fault;
}

/*
 * Dividing by a constant, as a multiplication. For a dividend below 2^50, (a + 0.5) / b is so far
 * from every integer that rounding cannot carry it across one.
 */
HS_SIMD static void
divide_small(const HsWord *restrict a, HsWord divisor, bool remainder, int count,
			 HsWord *restrict out)
{
	double inverse = 1.0 / (double) divisor;

	for (int i = 0; i < count; i++)
	{
		HsWord dividend = a[i] & ((INT64_C(1) << 50) - 1); /* tames the NULL lanes */
		HsWord quotient = (HsWord) (((double) dividend + 0.5) * inverse);

		out[i] = remainder ? dividend - quotient * divisor : quotient;
	}
}

static bool
set_bounds(HsVector *result, HsWide min, HsWide max)
{
	if (min < INT64_MIN || max > INT64_MAX)
		return false;
	result->min = (HsWord) min;
	result->max = (HsWord) max;
	return true;
}

/* Bounds the result of an operation that never decreases on [least, most], and is never at fault.
 */
HS_INLINE int
bound_rising(int op, const HsInstruction *instruction, const HsVector *a, HsWide least, HsWide most,
			 HsVector *result)
{
	HsFault never;

	if (a->min < least || a->max > most)
		return op;
	result->min = hs_apply(op, instruction, NULL, a->min, 0, 0, 0, &never);
	result->max = hs_apply(op, instruction, NULL, a->max, 0, 0, 0, &never);
	return result->min == result->max ? HS_OP_CONST : op;
}

/* Only the steps between the argument's bounds count, and those are usually one or a few. */
HS_SIMD static void
compute_steps(const Operands *operands, const HsVector *argument, HsVector *result)
{
	const HsStep *first = hs_find_step(operands->pool, operands->instruction, argument->min);
	const HsStep *last = hs_find_step(operands->pool, operands->instruction, argument->max);
	HsInstruction narrowed = {.imm2 = last - first + 1};
	const HsWord *a = operands->words[0];
	HsWord *restrict out = result->buffer->words;
	int count = operands->count;

	result->min = result->max = first->value;
	for (int i = 0; i < count; i++)
		out[i] = first->value;
	for (const HsStep *next = first + 1; next <= last; next++)
	{
		HsStep step = *next;

		result->min = HS_MIN(result->min, step.value);
		result->max = HS_MAX(result->max, step.value);
		for (int i = 0; narrowed.imm2 <= MAX_SWEPT_STEPS && i < count; i++)
			out[i] = a[i] >= step.start ? step.value : out[i];
	}
	for (int i = 0; narrowed.imm2 > MAX_SWEPT_STEPS && i < count; i++)
		out[i] = hs_find_step((const uint8_t *) first, &narrowed, a[i])->value;
}

/*
 * Sets the result's bounds where they follow from the arguments', and returns the op to run:
 * HS_OP_CONST if they leave one value.
 */
static int
propagate_bounds(const HsInstruction *instruction, const HsVector *a, const HsVector *b,
				 HsVector *result)
{
	int op = instruction->op;

	switch (op)
	{
		case HS_OP_ADD:
		case HS_OP_LOW_ADD:
			return set_bounds(result, (HsWide) a->min + b->min, (HsWide) a->max + b->max)
					   ? HS_OP_LOW_ADD
					   : op;
		case HS_OP_SUB:
		case HS_OP_LOW_SUB:
			return set_bounds(result, (HsWide) a->min - b->max, (HsWide) a->max - b->min)
					   ? HS_OP_LOW_SUB
					   : op;
		case HS_OP_MUL:
		case HS_OP_LOW_MUL:
		{
			HsWide p = (HsWide) a->min * b->min;
			HsWide q = (HsWide) a->min * b->max;
			HsWide r = (HsWide) a->max * b->min;
			HsWide s = (HsWide) a->max * b->max;

			return set_bounds(result, HS_MIN(HS_MIN(p, q), HS_MIN(r, s)),
							  HS_MAX(HS_MAX(p, q), HS_MAX(r, s)))
					   ? HS_OP_LOW_MUL
					   : op;
		}
		case HS_OP_DIV:
			if (b->min > 0)
				set_bounds(result, a->min / (a->min < 0 ? b->min : b->max),
						   a->max / (a->max < 0 ? b->max : b->min));
			break;
		case HS_OP_MOD:
			if (b->min > 0)
				set_bounds(result, a->min < 0 ? 1 - b->max : 0, b->max - 1);
			break;
		case HS_OP_FLOOR_DIV:
			return bound_rising(op, instruction, a, (HsWide) instruction->imm * -(INT64_C(1) << 50),
								(HsWide) instruction->imm << 50, result);
		case HS_OP_FLOOR_MOD:
			set_bounds(result, 0, instruction->imm - 1);
			break;
		case HS_OP_MONTH_OF:
			return bound_rising(op, instruction, a, -HS_SHIFT_DAYS, HS_LAST_DAY, result);
		case HS_OP_FIRST_DAY:
			return bound_rising(op, instruction, a, -HS_SHIFT_MONTHS, HS_LAST_MONTH, result);
		case HS_OP_CHECK:
		case HS_OP_ASSUME:
			if (a->min <= instruction->imm2 && a->max >= instruction->imm)
				set_bounds(result, HS_MAX(a->min, instruction->imm),
						   HS_MIN(a->max, instruction->imm2));
			break;
		case HS_OP_XOR:
			if (a->min >= 0 && b->min >= 0)
				set_bounds(result, 0, ((HsWide) 1 << hs_bit_width(a->max | b->max)) - 1);
			break;
		case HS_OP_EQ:
		case HS_OP_NE:
		case HS_OP_LT:
		case HS_OP_LE:
		case HS_OP_IN:
			set_bounds(result, 0, 1);
			break;
		default:
			break;
	}
	return op;
}

static void
begin_result(HsVector *result, HsWord min, HsWord max)
{
	*result = (HsVector){
		.words = result->buffer->words, .min = min, .max = max, .buffer = result->buffer};
}

HS_SIMD void
hs_begin_strict(const HsInstruction *instruction, const HsVector *registers, HsVector *result,
				int count)
{
	uint8_t *restrict nulls = result->buffer->nulls;

	begin_result(result, INT64_MIN, INT64_MAX);
	for (int arg = 0; arg < HS_MAX_ARGS && instruction->args[arg] != HS_NO_REG; arg++)
	{
		const uint8_t *more = registers[instruction->args[arg]].nulls;

		if (more == NULL)
			continue;
		if (result->nulls == NULL)
			result->nulls = memcpy(nulls, more, count);
		else
			for (int i = 0; i < count; i++)
				nulls[i] |= more[i];
	}
}

static HsFault
compute_strict(const HsInstruction *instruction, const uint8_t *pool, HsVector *registers,
			   HsVector *result, int count)
{
	Operands operands = {.instruction = instruction, .pool = pool, .count = count};
	HsVector *args[HS_MAX_ARGS];

	for (int i = 0; i < HS_MAX_ARGS; i++)
	{
		args[i] = &registers[instruction->args[instruction->args[i] == HS_NO_REG ? 0 : i]];
		operands.words[i] = hs_vector_words(args[i], count);
	}
	hs_begin_strict(instruction, registers, result, count);

	int op = propagate_bounds(instruction, args[0], args[1], result);

	if (op == HS_OP_CONST)
		hs_widen_codes(&(HsColumn){0}, result->min, 0, count, result->buffer->words);
	else if (op == HS_OP_STEP)
		compute_steps(&operands, args[0], result);
	else if ((op == HS_OP_DIV || op == HS_OP_MOD) && args[1]->form == HS_CONSTANT &&
			 args[1]->min > 0 && args[0]->min >= 0 && args[0]->max >> 50 == 0)
		divide_small(operands.words[0], args[1]->min, op == HS_OP_MOD, count,
					 result->buffer->words);
	else if (apply_quickly(op, &operands, result->buffer->words))
		return find_fault(&operands, result);
	return HS_FAULT_NONE;
}

static const uint8_t no_nulls[HS_BATCH];

static const uint8_t *
nulls_of(const HsVector *vector)
{
	return vector->nulls ? vector->nulls : no_nulls;
}

/* `decisive` is the value that settles the result whatever the other is: 0 for AND, 1 for OR. */
HS_SIMD static void
compute_logic(const HsVector *left, const HsVector *right, HsWord decisive, HsVector *result,
			  int count)
{
	const HsWord *a = left->words;
	const HsWord *b = right->words;
	const uint8_t *a_nulls = nulls_of(left);
	const uint8_t *b_nulls = nulls_of(right);
	HsWord *restrict out = result->buffer->words;
	uint8_t *restrict nulls = result->buffer->nulls;

	begin_result(result, 0, 1);
	if (left->nulls == NULL && right->nulls == NULL)
	{
		for (int i = 0; i < count; i++)
			out[i] = (a[i] & b[i]) | ((a[i] | b[i]) & decisive);
		return;
	}
	for (int i = 0; i < count; i++)
	{
		int settled = ((a[i] == decisive) & !a_nulls[i]) | ((b[i] == decisive) & !b_nulls[i]);

		out[i] = settled == decisive;
		nulls[i] = (a_nulls[i] | b_nulls[i]) & !settled;
	}
	result->nulls = nulls;
}

HS_SIMD static void
compute_if(const HsVector *condition, HsVector *then, HsVector *otherwise, HsVector *result,
		   int count)
{
	const HsWord *a = hs_vector_words(then, count);
	const HsWord *b = hs_vector_words(otherwise, count);
	const uint8_t *a_nulls = nulls_of(then);
	const uint8_t *b_nulls = nulls_of(otherwise);
	HsWord *restrict out = result->buffer->words;
	uint8_t *restrict nulls = result->buffer->nulls;
	uint8_t taken[HS_BATCH];
	uint8_t any_null = 0;

	hs_mask_true(condition, count, taken);
	begin_result(result, HS_MIN(then->min, otherwise->min), HS_MAX(then->max, otherwise->max));
	result->epoch = HS_MAX(then->epoch, otherwise->epoch);
	for (int i = 0; i < count; i++)
		out[i] = b[i] ^ ((a[i] ^ b[i]) & -(HsWord) taken[i]);
	if (then->nulls == NULL && otherwise->nulls == NULL)
		return;
	for (int i = 0; i < count; i++)
	{
		nulls[i] = (a_nulls[i] & taken[i]) | (b_nulls[i] & !taken[i]);
		any_null |= nulls[i];
	}
	result->nulls = any_null ? nulls : NULL;
}

HS_SIMD static void
compute_is_null(const HsVector *vector, HsVector *result, int count)
{
	const uint8_t *nulls = nulls_of(vector);
	HsWord *restrict out = result->buffer->words;

	begin_result(result, 0, 1);
	for (int i = 0; i < count; i++)
		out[i] = nulls[i];
}

HsFault
hs_compute(const HsInstruction *instruction, const uint8_t *pool, HsVector *registers,
		   HsVector *result, int count)
{
	const HsReg *args = instruction->args;

	switch (instruction->op)
	{
		case HS_OP_AND:
		case HS_OP_OR:
			compute_logic(&registers[args[0]], &registers[args[1]], instruction->op == HS_OP_OR,
						  result, count);
			return HS_FAULT_NONE;
		case HS_OP_IS_NULL:
			compute_is_null(&registers[args[0]], result, count);
			return HS_FAULT_NONE;
		case HS_OP_IF:
			compute_if(&registers[args[0]], &registers[args[1]], &registers[args[2]], result,
					   count);
			return HS_FAULT_NONE;
		default:
			return compute_strict(instruction, pool, registers, result, count);
	}
}
