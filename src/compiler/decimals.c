/*
 * Exact numeric arithmetic, on scaled integers.
 *
 * A value's display scale is computed beside it by stock's rules: the greater of the two for a sum,
 * and their total for a product. It is nearly always a constant, and then costs nothing.
 */
#include "postgres.h"

#include "compiler/native.h"
#include "storage/decimal.h"

#define MAX_NARROW_POWER 18
#define MAX_EXACT_FLOAT_POWER 22
#define MAX_DISPLAY 1000 /* well short of where stock starts to round products */

HsValue
hs_decimal_from_integer(HsNode node)
{
	return (HsValue){{.class = HS_CLASS_DECIMAL, .length = -1}, {node}};
}

static HsNode
high_node(HsBuilder *code, HsValue value)
{
	if (value.format.wide)
		return value.parts[HS_PART_HIGH];
	return HS_EMIT(code, LOW_MUL, hs_word(value), hs_emit_word(code, 0)); /* NULL for NULL */
}

/* Operates on the words alone, leaving the scales to the caller. */
static HsValue
combine(HsCompiler *compiler, char operator, HsValue a, HsValue b)
{
	HsBuilder *code = &compiler->code;
	int op = operator== '+' ? 0 : operator== '-' ? 1 : 2;
	HsValue result = a;

	result.format.wide |= b.format.wide || compiler->caution >= HS_WIDE_DECIMALS;
	if (!result.format.wide)
	{
		compiler->dared = true;
		result.parts[HS_PART_WORD] = hs_emit_guarded(
			compiler, (HsInstruction){.op = HS_OP_ADD + op, HS_ARGS(hs_word(a), hs_word(b))});
		return result;
	}
	result.parts[HS_PART_WORD] =
		hs_emit(code, (HsInstruction){.op = HS_OP_LOW_ADD + op, HS_ARGS(hs_word(a), hs_word(b))});
	result.parts[HS_PART_HIGH] = hs_emit_guarded(
		compiler,
		(HsInstruction){.op = HS_OP_HIGH_ADD + op,
						HS_ARGS(hs_word(a), high_node(code, a), hs_word(b), high_node(code, b))});

	/* Outside the guard only the high word is NULL, but nothing reads either there. */
	return result;
}

static HsValue
rescale(HsCompiler *compiler, HsValue value, int scale)
{
	HsBuilder *code = &compiler->code;

	if (scale == value.format.scale)
		return value;

	HsWide power = hs_power_of_ten(scale - value.format.scale);
	HsValue factor = {
		{.wide = scale - value.format.scale > MAX_NARROW_POWER},
		{hs_emit_word(code, (HsWord) power), hs_emit_word(code, hs_wide_high(power))}};

	value = combine(compiler, '*', value, factor);
	value.format.scale = (int16) scale;
	return value;
}

void
hs_match_format(HsCompiler *compiler, HsValue *value, HsFormat other)
{
	if (value->format.class != HS_CLASS_DECIMAL)
		return;
	*value = rescale(compiler, *value, Max(value->format.scale, other.scale));
	if (other.wide)
	{
		value->parts[HS_PART_HIGH] = high_node(&compiler->code, *value);
		value->format.wide = true;
	}
}

bool
hs_unify(HsCompiler *compiler, HsValue *a, HsValue *b)
{
	if (a->format.class != b->format.class)
		return false;
	hs_match_format(compiler, a, b->format);
	hs_match_format(compiler, b, a->format);
	hs_match_format(compiler, a, b->format);
	return true;
}

HsNode
hs_display_node(HsBuilder *code, HsValue value)
{
	if (hs_format_has(value.format, HS_PART_DISPLAY))
		return value.parts[HS_PART_DISPLAY];
	return hs_emit_word(code, Max(value.format.display, 0));
}

static void
set_display(const HsBuilder *code, HsValue *value, HsNode display)
{
	value->parts[HS_PART_DISPLAY] = display;
	value->format.display =
		(int16) (hs_is_word_constant(code, display) ? hs_node(code, display)->imm
													: HS_DISPLAY_VARIES);
}

bool
hs_decimal_arithmetic(HsCompiler *compiler, char operator, HsValue left, HsValue right,
					  HsValue *result)
{
	HsBuilder *code = &compiler->code;
	HsNode a = hs_display_node(code, left);
	HsNode b = hs_display_node(code, right);

	if (left.format.class != HS_CLASS_DECIMAL || right.format.class != HS_CLASS_DECIMAL)
		return false;
	if (operator== '*' && left.format.scale + right.format.scale <= HS_MAX_SCALE &&
		left.format.display + right.format.display <= MAX_DISPLAY)
	{
		*result = combine(compiler, operator, left, right);
		result->format.scale = (int16) (left.format.scale + right.format.scale);
		set_display(code, result,
					hs_check_range(compiler, HS_EMIT(code, LOW_ADD, a, b), 0, MAX_DISPLAY));
		return true;
	}
	if (operator!= '+' && operator!= '-')
		return false;
	hs_unify(compiler, &left, &right);
	*result = combine(compiler, operator, left, right);
	set_display(code, result, HS_EMIT(code, IF, HS_EMIT(code, LT, a, b), b, a));
	return true;
}

/* Halves round away from zero. */
bool
hs_decimal_round(HsCompiler *compiler, HsValue value, int digits, HsValue *result)
{
	HsBuilder *code = &compiler->code;
	int dropped = value.format.scale - digits;

	if (value.format.class != HS_CLASS_DECIMAL || digits < 0 || digits > MAX_DISPLAY ||
		(dropped > 0 && (value.format.wide || dropped > MAX_NARROW_POWER)))
		return false;
	*result = value;
	result->format.display = (int16) digits;
	if (dropped <= 0)
		return true;

	HsWord unit = (HsWord) hs_power_of_ten(dropped);
	HsNode rest = HS_EMIT(code, MOD, hs_word(value), hs_emit_word(code, unit));
	HsNode carry = HS_EMIT(code, DIV, rest, hs_emit_word(code, unit / 2));

	result->parts[HS_PART_WORD] =
		HS_EMIT(code, LOW_ADD, HS_EMIT(code, DIV, hs_word(value), hs_emit_word(code, unit)), carry);
	result->format.scale = (int16) digits;
	return true;
}

/* Stock rounds correctly, and so does one division of two exact doubles. */
bool
hs_decimal_to_float(HsCompiler *compiler, HsValue value, HsNode *result)
{
	HsBuilder *code = &compiler->code;
	HsWord exact = INT64_C(1) << 53;

	if (value.format.class != HS_CLASS_DECIMAL || value.format.wide ||
		value.format.scale > MAX_EXACT_FLOAT_POWER || !compiler->hopeful)
		return false;
	*result =
		HS_EMIT(code, FLOAT_DIV,
				HS_EMIT(code, TO_FLOAT, hs_assume_range(compiler, hs_word(value), -exact, exact)),
				hs_emit_word(code, hs_float_word((double) hs_power_of_ten(value.format.scale))));
	return true;
}
