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

static bool
negate(HsCompiler *compiler, Oid type, HsValue value, HsValue *result)
{
	HsBuilder *code = &compiler->code;

	if (!is_float_type(type))
		return apply_operator(compiler, '-', type, hs_decimal_from_integer(hs_emit_word(code, 0)),
							  value, result);
	*result = value;
	result->parts[HS_PART_WORD] =
		HS_EMIT(code, XOR, hs_word(value), hs_emit_word(code, PG_INT64_MIN));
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
		if (!hs_decimal_round(compiler, value, 0, &value) || value.format.wide)
			return false;
		node = hs_word(value);
	}
	else if (from == NUMERICOID)
	{
		if (to != FLOAT8OID || !hs_decimal_to_float(compiler, value, &node))
			return false;
	}
	else if (is_float_type(from) ? !is_float_type(to) : from == INT8OID && to == FLOAT4OID)
		return false;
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

static bool
compile_round(HsCompiler *compiler, List *args, HsValue *result)
{
	Datum digits = 0;
	bool is_null = false;

	return (list_length(args) == 1 ||
			hs_constant_datum(compiler, lsecond(args), &digits, &is_null)) &&
		   !is_null && hs_compile_part(compiler, linitial(args), result) &&
		   hs_decimal_round(compiler, *result, DatumGetInt32(digits), result);
}

static bool
compile_abs(HsCompiler *compiler, Oid type, HsValue value, HsValue *result)
{
	HsBuilder *code = &compiler->code;
	HsNode negative =
		HS_EMIT(code, LT, hs_word(value), hs_emit_word(code, 0)); /* a float's sign too */

	if (!negate(compiler, type, value, result) || result->format.wide)
		return false;
	result->parts[HS_PART_WORD] = HS_EMIT(code, IF, negative, hs_word(*result), hs_word(value));
	return true;
}

bool
hs_compile_numeric_function(HsCompiler *compiler, const FuncExpr *expr, HsValue *result)
{
	if (expr->funcid == F_ROUND_NUMERIC || expr->funcid == F_ROUND_NUMERIC_INT4)
		return compile_round(compiler, expr->args, result);
	if (!hs_is_builtin(expr->funcid) || list_length(expr->args) != 1 ||
		!is_number_type(expr->funcresulttype))
		return false;

	const char *name = get_func_name(expr->funcid);
	Oid from = getBaseType(exprType(linitial(expr->args)));
	bool is_abs = strcmp(name, "abs") == 0;

	/* A cast is named after the type that it gives. */
	bool is_cast = strcmp(name, "numeric") == 0 || strcmp(name, "int2") == 0 ||
				   strcmp(name, "int4") == 0 || strcmp(name, "int8") == 0 ||
				   strcmp(name, "float4") == 0 || strcmp(name, "float8") == 0;

	if (!(is_abs || is_cast) || !(is_number_type(from) || from == BOOLOID) ||
		!hs_compile_part(compiler, linitial(expr->args), result))
		return false;
	return is_abs ? compile_abs(compiler, from, *result, result)
				  : compile_cast(compiler, from, expr->funcresulttype, *result, result);
}
