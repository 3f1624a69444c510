/*
 * Arithmetic operators, and casts and functions between the numeric types.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compiler/native.h"

static bool
is_float_type(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

static bool
is_number_type(Oid type)
{
	return hs_is_integer_type(type) || is_float_type(type) || type == NUMERICOID;
}

HsNode
hs_check_range(HsCompiler *compiler, HsNode node, HsWord min, HsWord max)
{
	return hs_emit_guarded(
		compiler, (HsInstruction){.op = HS_OP_CHECK, HS_ARGS(node), .imm = min, .imm2 = max});
}

/* Narrows a word, computed as an int8 or a float8, to the type. */
static HsValue
fit(HsCompiler *compiler, HsNode node, Oid type)
{
	if (type == INT2OID)
		node = hs_check_range(compiler, node, PG_INT16_MIN, PG_INT16_MAX);
	else if (type == INT4OID)
		node = hs_check_range(compiler, node, PG_INT32_MIN, PG_INT32_MAX);
	else if (type == FLOAT4OID)
		node = HS_GUARDED(compiler, TO_SINGLE, node);
	return (HsValue){hs_format_guess(type, -1), {node}};
}

static bool
apply_operator(HsCompiler *compiler, char operator, Oid type, HsValue left, HsValue right,
			   HsValue *result)
{
	const char *operators = is_float_type(type) ? "+-*/" : "+-*/%";
	const char *found = strchr(operators, operator);
	int first = is_float_type(type) ? HS_OP_FLOAT_ADD : HS_OP_ADD;

	if (type == NUMERICOID)
		return hs_decimal_arithmetic(compiler, operator, left, right, result);
	if (found == NULL)
		return false;

	/* Rounding a float4's result twice, through a double, gives what rounding once does. */
	*result =
		fit(compiler,
			hs_emit_guarded(compiler, (HsInstruction){.op = first + (found - operators),
													  HS_ARGS(hs_word(left), hs_word(right))}),
			type);
	return true;
}

static HsNode
negate_float(HsBuilder *code, HsNode word)
{
	return HS_EMIT(code, XOR, word, hs_emit_word(code, PG_INT64_MIN));
}

static bool
negate(HsCompiler *compiler, Oid type, HsValue value, HsValue *result)
{
	HsBuilder *code = &compiler->code;

	if (!is_float_type(type))
		return apply_operator(compiler, '-', type, hs_decimal_from_integer(hs_emit_word(code, 0)),
							  value, result);
	*result = value;
	result->parts[HS_PART_WORD] = negate_float(code, hs_word(value));
	return true;
}

/* An infinite date stays as it is. */
static HsValue
add_days(HsCompiler *compiler, char operator, HsNode date, HsNode days)
{
	HsBuilder *code = &compiler->code;
	HsNode infinite =
		HS_EMIT(code, OR, HS_EMIT(code, EQ, date, hs_emit_word(code, DATEVAL_NOBEGIN)),
				HS_EMIT(code, EQ, date, hs_emit_word(code, DATEVAL_NOEND)));
	HsNode zero = hs_emit_word(code, 0);
	HsNode moved =
		hs_emit(code, (HsInstruction){.op = operator== '+' ? HS_OP_LOW_ADD : HS_OP_LOW_SUB,
									  HS_ARGS(date, days)});
	HsNode checked = hs_check_range(compiler, HS_EMIT(code, IF, infinite, zero, moved),
									DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE,
									DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1);

	return hs_word_value(HS_EMIT(code, IF, infinite,
								 HS_EMIT(code, LOW_ADD, date, HS_EMIT(code, LOW_MUL, days, zero)),
								 checked));
}

static HsNode
finite_date(HsCompiler *compiler, HsValue date)
{
	return hs_check_range(compiler, hs_word(date), DATEVAL_NOBEGIN + 1, DATEVAL_NOEND - 1);
}

bool
hs_compile_arithmetic(HsCompiler *compiler, const OpExpr *expr, HsValue *result)
{
	const char *name = get_opname(expr->opno);
	bool is_binary = list_length(expr->args) == 2;
	bool on_dates =
		expr->opfuncid == F_DATE_PLI || expr->opfuncid == F_DATE_MII || expr->opfuncid == F_DATE_MI;
	Oid types[2];
	HsValue left;
	HsValue right;

	op_input_types(expr->opno, &types[0], &types[1]);
	if (strlen(name) != 1 ||
		!(on_dates || (is_number_type(types[1]) && (!is_binary || is_number_type(types[0])))) ||
		!hs_compile_part(compiler, llast(expr->args), &right))
		return false;
	if (!is_binary)
		return name[0] == '-' && negate(compiler, expr->opresulttype, right, result);
	if (!hs_compile_part(compiler, linitial(expr->args), &left))
		return false;
	if (!on_dates)
		return apply_operator(compiler, name[0], expr->opresulttype, left, right, result);
	if (expr->opfuncid == F_DATE_MI)
		*result = hs_word_value(HS_EMIT(&compiler->code, LOW_SUB, finite_date(compiler, left),
										finite_date(compiler, right)));
	else
		*result = add_days(compiler, name[0], hs_word(left), hs_word(right));
	return true;
}

static bool
compile_cast(HsCompiler *compiler, Oid from, Oid to, HsValue value, HsValue *result)
{
	HsNode node = hs_word(value);

	if (from == NUMERICOID && hs_is_integer_type(to))
	{
		if (!hs_decimal_round(compiler, value, 0, HS_ROUND, &value))
			return false;
		node = hs_decimal_narrow(compiler, value);
	}
	else if (from == NUMERICOID)
	{
		if (to != FLOAT8OID || !hs_decimal_to_float(compiler, value, &node))
			return false;
	}
	else if (is_float_type(from) ? to == NUMERICOID : from == INT8OID && to == FLOAT4OID)
		return false;
	else if (is_float_type(from) && !is_float_type(to))
		node = HS_GUARDED(compiler, TO_INTEGER, node);
	else if (to == NUMERICOID)
	{
		*result = hs_decimal_from_integer(node);
		return true;
	}
	else if (is_float_type(to) && !is_float_type(from))
		node = HS_EMIT(&compiler->code, TO_FLOAT, node);
	*result = fit(compiler, node, to);
	return true;
}

static HsNode
is_negative(HsBuilder *code, HsValue value)
{
	return HS_EMIT(code, LT, hs_leading_word(code, value), hs_emit_word(code, 0)); /* -0.0 is */
}

static HsNode
round_float(HsBuilder *code, HsValue value, HsRounding rounding)
{
	HsNode floor = HS_EMIT(code, FLOAT_FLOOR, hs_word(value));
	HsNode ceiling =
		negate_float(code, HS_EMIT(code, FLOAT_FLOOR, negate_float(code, hs_word(value))));

	switch (rounding)
	{
		case HS_ROUND:
			return HS_EMIT(code, FLOAT_ROUND, hs_word(value));
		case HS_FLOOR:
			return floor;
		case HS_CEILING:
			return ceiling;
		default:
			return HS_EMIT(code, IF, is_negative(code, value), ceiling, floor);
	}
}

static HsValue
sign(HsBuilder *code, HsValue value)
{
	HsNode zero = hs_emit_word(code, 0);
	HsNode word = hs_leading_word(code, value);

	if (value.format.class == HS_CLASS_FLOAT)
	{
		word = HS_EMIT(code, FLOAT_KEY, word);
		word = HS_EMIT(code, IF, HS_EMIT(code, EQ, word, hs_emit_word(code, HS_FLOAT_NAN)), zero,
					   word);
	}
	word = HS_EMIT(code, LOW_SUB, HS_EMIT(code, LT, zero, word), HS_EMIT(code, LT, word, zero));
	if (value.format.class == HS_CLASS_FLOAT)
		return (HsValue){value.format, {HS_EMIT(code, TO_FLOAT, word)}};
	return hs_decimal_from_integer(word);
}

/* A cast is named after the type that it gives. */
typedef enum Function
{
	ROUND = HS_ROUND,
	TRUNC = HS_TRUNCATE,
	FLOOR = HS_FLOOR,
	CEIL = HS_CEILING,
	ABS,
	SIGN,
	SQRT,
	MOD,
	CAST,
	UNKNOWN_FUNCTION
} Function;

static Function
identify(Oid function)
{
	static const struct
	{
		const char *name;
		Function function;
	} known[] = {{"round", ROUND},  {"trunc", TRUNC}, {"floor", FLOOR}, {"ceil", CEIL},
				 {"ceiling", CEIL}, {"abs", ABS},     {"sign", SIGN},   {"sqrt", SQRT},
				 {"mod", MOD},      {"int2", CAST},   {"int4", CAST},   {"int8", CAST},
				 {"float4", CAST},  {"float8", CAST}, {"numeric", CAST}};
	const char *name = hs_is_builtin(function) ? get_func_name(function) : "";

	for (size_t i = 0; i < lengthof(known); i++)
		if (strcmp(name, known[i].name) == 0)
			return known[i].function;
	return UNKNOWN_FUNCTION;
}

bool
hs_compile_numeric_function(HsCompiler *compiler, const FuncExpr *expr, HsValue *result)
{
	HsBuilder *code = &compiler->code;
	Function function = identify(expr->funcid);

	if (function == UNKNOWN_FUNCTION || !is_number_type(expr->funcresulttype))
		return false;

	Oid type = getBaseType(exprType(linitial(expr->args)));
	bool has_modifier = list_length(expr->args) > 1 && function != MOD; /* digits, or a typmod */
	Datum modifier = 0;
	bool is_null = false;
	HsValue value;
	HsValue other;

	if (!(is_number_type(type) || type == BOOLOID) ||
		(has_modifier && !hs_constant_datum(compiler, lsecond(expr->args), &modifier, &is_null)) ||
		is_null || !hs_compile_part(compiler, linitial(expr->args), &value) ||
		hs_format_kind(value.format) != HS_WORD)
		return false;

	switch (function)
	{
		case CAST:
			return has_modifier ? hs_decimal_fit(compiler, value, DatumGetInt32(modifier), result)
								: compile_cast(compiler, type, expr->funcresulttype, value, result);
		case ABS:
			return negate(compiler, type, value, &other) &&
				   hs_choose(compiler, is_negative(code, value), other, value, result);
		case SIGN:
			*result = sign(code, value);
			return true;
		case SQRT:
			*result = (HsValue){value.format, {HS_GUARDED(compiler, FLOAT_SQRT, hs_word(value))}};
			return type == FLOAT8OID;
		case MOD:
			return hs_compile_part(compiler, lsecond(expr->args), &other) &&
				   apply_operator(compiler, '%', type, value, other, result);
		default:
			if (type == NUMERICOID)
				return hs_decimal_round(compiler, value, DatumGetInt32(modifier),
										(HsRounding) function, result);
			*result = (HsValue){value.format, {round_float(code, value, (HsRounding) function)}};
			return true;
	}
}
