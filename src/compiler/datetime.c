/*
 * Functions of dates and times.
 *
 * Each is a few divisions by constants around the engine's two calendar operations: the month of a
 * day, and the first day of a month. Infinities and far-off years are left to HS_FAULT_RARE.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "compiler/zones.h"

#define MAX_ADDED_YEARS 200      /* by each field of an interval */
#define MIN_DIVISOR_OF_TIME 8192 /* keeps the quotient of any word in HS_OP_FLOOR_DIV's range */
#define UNIX_EPOCH_DAY (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE)
#define MONDAY 2 /* 2000-01-03 */

/* An argument of a function, as the clocks of its zone show it. */
typedef struct Moment
{
	Oid type;
	const HsZone *zone;
	HsNode given;
	HsNode local; /* in microseconds */
	HsNode day;
	HsNode time; /* of the day */
} Moment;

static HsNode
plus(HsBuilder *code, HsNode node, HsWord constant)
{
	return hs_note_dense_key(code, HS_EMIT(code, LOW_ADD, node, hs_emit_word(code, constant)),
							 node);
}

static HsNode
times(HsBuilder *code, HsNode node, HsWord constant)
{
	return hs_note_dense_key(code, HS_EMIT(code, LOW_MUL, node, hs_emit_word(code, constant)),
							 node);
}

static HsNode
divide(HsBuilder *code, HsOp op, HsNode node, HsWord divisor)
{
	return hs_emit(code, (HsInstruction){.op = op,
										 HS_ARGS(node),
										 .imm = divisor,
										 .imm2 = hs_float_word(1.0 / (double) divisor)});
}

static HsNode
over(HsBuilder *code, HsNode node, HsWord divisor)
{
	return divide(code, HS_OP_FLOOR_DIV, node, divisor);
}

static HsNode
modulo(HsBuilder *code, HsNode node, HsWord divisor)
{
	return divide(code, HS_OP_FLOOR_MOD, node, divisor);
}

/* The greatest origin + n * stride that is not above the word. */
static HsNode
round_down(HsBuilder *code, HsNode node, HsWord stride, HsWord origin)
{
	return plus(code, times(code, over(code, plus(code, node, -origin), stride), stride), origin);
}

static HsNode
first_day(HsBuilder *code, HsNode month)
{
	return hs_note_dense_key(code, HS_EMIT(code, FIRST_DAY, month), month);
}

static bool
compile_moment(HsCompiler *compiler, Expr *expr, Oid type, const HsZone *zone, Moment *moment)
{
	HsBuilder *code = &compiler->code;
	HsValue value;

	if (zone == NULL)
		zone = type == TIMESTAMPTZOID ? hs_session_zone(compiler) : &hs_no_zone;
	if (zone == NULL || !hs_compile_part(compiler, expr, &value) ||
		hs_format_kind(value.format) != HS_WORD)
		return false;
	*moment = (Moment){.type = type, .zone = zone, .given = hs_word(value)};
	if (type == DATEOID)
	{
		moment->day =
			hs_assume_range(compiler, moment->given, HS_FIRST_ORDINARY_DAY, HS_LAST_ORDINARY_DAY);
		moment->local = times(code, moment->day, USECS_PER_DAY);
	}
	else
	{
		moment->local = type == INTERVALOID || type == TIMEOID
							? moment->given
							: hs_to_local(compiler, zone, moment->given);
		moment->day = over(code, moment->local, USECS_PER_DAY);
	}
	moment->time = type == TIMEOID ? moment->given : modulo(code, moment->local, USECS_PER_DAY);
	return true;
}

/* Years before Christ are numbered and grouped by rules of their own. */
static HsNode
year_of(HsCompiler *compiler, HsNode day)
{
	HsBuilder *code = &compiler->code;

	return hs_assume_range(compiler, over(code, HS_EMIT(code, MONTH_OF, day), MONTHS_PER_YEAR), 1,
						   PG_INT32_MAX);
}

/* The days since the first of the month, or with 12 months, of the year. */
static HsNode
days_into(HsCompiler *compiler, HsNode day, int months)
{
	HsBuilder *code = &compiler->code;
	HsNode month = HS_EMIT(code, MONTH_OF, day);

	if (months > 1)
		month = round_down(code, month, months, 0);

	/* This always holds, and tells the engine so. */
	return hs_assume_range(compiler, HS_EMIT(code, LOW_SUB, day, first_day(code, month)), 0,
						   31 * (HsWord) months);
}

/* A week belongs to the year of its Thursday. */
static HsNode
thursday_of(HsBuilder *code, HsNode day)
{
	return plus(code, round_down(code, day, 7, MONDAY), 3);
}

static HsNode
field_of_day(HsCompiler *compiler, int unit, HsNode day)
{
	HsBuilder *code = &compiler->code;
	HsNode month = modulo(code, HS_EMIT(code, MONTH_OF, day), MONTHS_PER_YEAR);

	switch (unit)
	{
		case DTK_DAY:
			return plus(code, days_into(compiler, day, 1), 1);
		case DTK_DOY:
			return plus(code, days_into(compiler, day, MONTHS_PER_YEAR), 1);
		case DTK_DOW:
			return modulo(code, plus(code, day, 1 - MONDAY), 7);
		case DTK_ISODOW:
			return plus(code, modulo(code, plus(code, day, -MONDAY), 7), 1);
		case DTK_WEEK:
			return plus(code,
						over(code, days_into(compiler, thursday_of(code, day), MONTHS_PER_YEAR), 7),
						1);
		case DTK_MONTH:
			return plus(code, month, 1);
		case DTK_QUARTER:
			return plus(code, over(code, month, 3), 1);
		case DTK_YEAR:
			return year_of(compiler, day);
		case DTK_ISOYEAR:
			return year_of(compiler, thursday_of(code, day));
		case DTK_DECADE:
			return over(code, year_of(compiler, day), 10);
		case DTK_CENTURY:
			return over(code, plus(code, year_of(compiler, day), 99), 100);
		case DTK_MILLENNIUM:
			return over(code, plus(code, year_of(compiler, day), 999), 1000);
		default:
			return HS_NO_NODE;
	}
}

/* A field of a moment, times 10^scale; or HS_NO_NODE. */
static HsNode
field_of(HsCompiler *compiler, int unit, const Moment *moment, int *scale)
{
	HsBuilder *code = &compiler->code;
	bool has_date = moment->type != TIMEOID && moment->type != INTERVALOID;
	bool is_duration = moment->type == INTERVALOID;

	*scale = 0;
	if (moment->type == DATEOID)
	{
		if (unit == DTK_EPOCH)
			return times(code, plus(code, moment->day, -UNIX_EPOCH_DAY), SECS_PER_DAY);
		return field_of_day(compiler, unit, moment->day);
	}

	if (is_duration && unit == DTK_DAY)
		return HS_EMIT(code, DIV, moment->given, hs_emit_word(code, USECS_PER_DAY));
	if (is_duration && unit != DTK_EPOCH)
		return HS_NO_NODE;
	switch (unit)
	{
		case DTK_EPOCH:
			*scale = 6;
			if (!has_date)
				return moment->given;
			return plus(code, moment->local, -UNIX_EPOCH_DAY * USECS_PER_DAY);
		case DTK_MICROSEC:
		case DTK_MILLISEC:
		case DTK_SECOND:
			*scale = unit == DTK_SECOND ? 6 : unit == DTK_MILLISEC ? 3 : 0;
			return modulo(code, moment->time, USECS_PER_MINUTE);
		case DTK_MINUTE:
			return modulo(code, over(code, moment->time, USECS_PER_MINUTE), MINS_PER_HOUR);
		case DTK_HOUR:
			return over(code, moment->time, USECS_PER_HOUR);
		default:
			if (!has_date)
				return HS_NO_NODE;
			return field_of_day(compiler, unit, moment->day);
	}
}

static HsNode
float_quotient(HsBuilder *code, HsNode integer, double divisor)
{
	return HS_EMIT(code, FLOAT_DIV, HS_EMIT(code, TO_FLOAT, integer),
				   hs_emit_word(code, hs_float_word(divisor)));
}

/* Stock converts the whole part and the fraction separately, and then adds them. */
static HsNode
float_in_parts(HsBuilder *code, HsNode microseconds, HsWord whole, double unit)
{
	HsNode count = HS_EMIT(code, DIV, microseconds, hs_emit_word(code, whole));

	return HS_EMIT(
		code, FLOAT_ADD,
		float_quotient(code, HS_EMIT(code, MOD, microseconds, hs_emit_word(code, whole)), unit),
		HS_EMIT(code, TO_FLOAT, times(code, count, whole / (HsWord) unit)));
}

/* A DTK_ constant, or -1. */
static int
constant_unit(HsCompiler *compiler, Expr *expr, bool of_extract)
{
	char *keyword = hs_constant_keyword(compiler, expr);
	int unit = -1;
	int type = keyword ? DecodeUnits(0, keyword, &unit) : RESERV;

	if (type == UNKNOWN_FIELD && of_extract)
		type = DecodeSpecial(0, keyword, &unit);
	return type == UNITS || (type == RESERV && unit == DTK_EPOCH) ? unit : -1;
}

static bool
compile_field(HsCompiler *compiler, List *args, Oid type, bool as_float, HsValue *result)
{
	HsBuilder *code = &compiler->code;
	int unit = constant_unit(compiler, linitial(args), true);
	Moment moment;
	int scale;

	if (unit < 0 || !compile_moment(compiler, lsecond(args), type,
									unit == DTK_EPOCH ? &hs_no_zone : NULL, &moment))
		return false;

	HsNode field = field_of(compiler, unit, &moment, &scale);

	if (field == HS_NO_NODE)
		return false;
	*result = hs_decimal_from_integer(field);
	result->format.scale = result->format.display = (int16) scale;
	if (!as_float)
		return true;
	if (scale == 0)
	{
		HsNode converted = HS_EMIT(code, TO_FLOAT, field);

		hs_note_dense_key(code, HS_EMIT(code, FLOAT_KEY, converted), field);
		field = converted;
	}
	else if (unit != DTK_EPOCH)
		field = float_in_parts(code, field, USECS_PER_SEC, scale == 3 ? 1e3 : 1e6);
	else if (type == INTERVALOID)
		field = float_in_parts(code, field, USECS_PER_DAY, 1e6);
	else
		field = float_quotient(code, field, 1e6);
	*result = (HsValue){hs_format_guess(FLOAT8OID, -1), {field}};
	return true;
}

static HsNode
truncate_day(HsCompiler *compiler, int unit, HsNode day)
{
	HsBuilder *code = &compiler->code;
	HsNode year;

	switch (unit)
	{
		case DTK_DAY:
			return day;
		case DTK_WEEK:
			return round_down(code, day, 7, MONDAY);
		case DTK_MONTH:
			return first_day(code, HS_EMIT(code, MONTH_OF, day));
		case DTK_QUARTER:
			return first_day(code, round_down(code, HS_EMIT(code, MONTH_OF, day), 3, 0));
		case DTK_YEAR:
			year = over(code, HS_EMIT(code, MONTH_OF, day), MONTHS_PER_YEAR);
			break;
		case DTK_DECADE:
			year = round_down(code, year_of(compiler, day), 10, 0);
			break;
		case DTK_CENTURY:
		case DTK_MILLENNIUM:
			year = round_down(code, year_of(compiler, day), unit == DTK_CENTURY ? 100 : 1000, 1);
			break;
		default:
			return HS_NO_NODE;
	}
	return first_day(code, times(code, year, MONTHS_PER_YEAR));
}

static bool
compile_truncation(HsCompiler *compiler, List *args, Oid type, HsNode *result)
{
	HsBuilder *code = &compiler->code;
	int unit = constant_unit(compiler, linitial(args), false);
	const HsZone *zone = list_length(args) > 2 ? hs_named_zone(compiler, lthird(args)) : NULL;
	HsWord length = unit == DTK_HOUR       ? USECS_PER_HOUR
					: unit == DTK_MINUTE   ? USECS_PER_MINUTE
					: unit == DTK_SECOND   ? USECS_PER_SEC
					: unit == DTK_MILLISEC ? 1000
										   : 0;
	Moment moment;

	if (unit < 0 || (list_length(args) > 2 && zone == NULL) ||
		!compile_moment(compiler, lsecond(args), type, zone, &moment))
		return false;

	/* Within a day, the result keeps the argument's offset. */
	if (length >= MIN_DIVISOR_OF_TIME &&
		moment.local == hs_to_local(compiler, &hs_no_zone, moment.given))
		*result = round_down(code, moment.local, length, 0);
	else if (length > 0)
		*result = HS_EMIT(code, LOW_SUB, moment.given, modulo(code, moment.time, length));
	else
	{
		HsNode day = truncate_day(compiler, unit, moment.day);

		if (day == HS_NO_NODE)
			return false;
		*result = hs_note_dense_key(
			code, hs_from_local(compiler, moment.zone, times(code, day, USECS_PER_DAY)), day);
	}
	return true;
}

static const Interval *
modest_interval(HsCompiler *compiler, Expr *expr)
{
	const int64 days = (int64) MAX_ADDED_YEARS * 365;
	const int months = MAX_ADDED_YEARS * MONTHS_PER_YEAR;
	Datum datum;
	bool is_null;

	if (!hs_constant_datum(compiler, expr, &datum, &is_null) || is_null)
		return NULL;

	const Interval *interval = DatumGetIntervalP(datum);

	if (labs(interval->month) > months || labs(interval->day) > days ||
		labs(interval->time / USECS_PER_DAY) > days)
		return NULL;
	return interval;
}

static bool
compile_bin(HsCompiler *compiler, List *args, HsNode *result)
{
	const Interval *interval = modest_interval(compiler, linitial(args));
	HsWord stride = interval ? interval->day * USECS_PER_DAY + interval->time : 0;
	Moment moment;
	Datum origin;
	bool is_null;

	if (stride < MIN_DIVISOR_OF_TIME || interval->month != 0 ||
		!hs_constant_datum(compiler, lthird(args), &origin, &is_null) || is_null ||
		labs(DatumGetTimestamp(origin) / USECS_PER_DAY) > -HS_FIRST_ORDINARY_DAY ||
		!compile_moment(compiler, lsecond(args), TIMESTAMPOID, NULL, &moment))
		return false;
	*result = round_down(&compiler->code, moment.local, stride, DatumGetTimestamp(origin));
	return true;
}

/* The 31st becomes the last day of a shorter month. */
static HsNode
add_months(HsCompiler *compiler, HsNode local, HsNode months)
{
	HsBuilder *code = &compiler->code;
	HsNode day = over(code, local, USECS_PER_DAY);
	HsNode month = HS_EMIT(code, LOW_ADD, HS_EMIT(code, MONTH_OF, day), months);
	HsNode same = HS_EMIT(code, LOW_ADD, first_day(code, month), days_into(compiler, day, 1));
	HsNode last = plus(code, first_day(code, plus(code, month, 1)), -1);

	day = HS_EMIT(code, IF, HS_EMIT(code, LT, last, same), last, same);
	return HS_EMIT(code, LOW_ADD, times(code, day, USECS_PER_DAY),
				   modulo(code, local, USECS_PER_DAY));
}

/* Takes an interval as a constant one, times an integer that keeps it modest. */
static const Interval *
compile_multiple(HsCompiler *compiler, Expr *expr, HsNode *count)
{
	OpExpr *product = (OpExpr *) expr;
	HsValue factor;

	*count = hs_emit_word(&compiler->code, 1);
	if (hs_is_row_independent(expr) || !IsA(expr, OpExpr))
		return modest_interval(compiler, expr);
	set_opfuncid(product);
	if (product->opfuncid != F_INTERVAL_MUL && product->opfuncid != F_MUL_D_INTERVAL)
		return NULL;

	int side = product->opfuncid == F_MUL_D_INTERVAL;
	const Interval *unit = modest_interval(compiler, list_nth(product->args, side));
	FuncExpr *cast = list_nth(product->args, !side);

	if (unit == NULL || !IsA(cast, FuncExpr) ||
		(cast->funcid != F_FLOAT8_INT2 && cast->funcid != F_FLOAT8_INT4 &&
		 cast->funcid != F_FLOAT8_INT8) ||
		!hs_compile_part(compiler, linitial(cast->args), &factor))
		return NULL;

	/* Stock multiplies doubles, which are exact for as many microseconds as this allows. */
	int64 length =
		Max(Max(labs(unit->month) * 31, labs(unit->day)) * USECS_PER_DAY, labs(unit->time));
	int64 most = USECS_PER_DAY * 365 * MAX_ADDED_YEARS / Max(length, 1);

	*count = hs_assume_range(compiler, hs_word(factor), -most, most);
	return unit;
}

/* Months and then days are each added on the zone's clocks, and the rest as elapsed time. */
static bool
compile_addition(HsCompiler *compiler, List *args, Oid type, HsWord sign, HsNode *result)
{
	HsBuilder *code = &compiler->code;
	HsNode count;
	const Interval *unit = compile_multiple(compiler, lsecond(args), &count);
	const HsZone *zone = type == TIMESTAMPTZOID ? hs_session_zone(compiler) : &hs_no_zone;
	Moment moment;

	if (unit == NULL || zone == NULL ||
		!compile_moment(compiler, linitial(args), type, &hs_no_zone, &moment))
		return false;

	HsNode time = moment.local;
	HsNode months = HS_EMIT(code, LOW_MUL, count, hs_emit_word(code, sign * unit->month));
	HsNode days =
		HS_EMIT(code, LOW_MUL, count, hs_emit_word(code, sign * unit->day * USECS_PER_DAY));
	HsNode rest = HS_EMIT(code, LOW_MUL, count, hs_emit_word(code, sign * unit->time));

	if (unit->month != 0)
		time = hs_from_local(compiler, zone,
							 add_months(compiler, hs_to_local(compiler, zone, time), months));
	if (unit->day != 0)
		time = hs_from_local(compiler, zone,
							 HS_EMIT(code, LOW_ADD, hs_to_local(compiler, zone, time), days));

	/* Adding nothing must not move a time in the hour that the clocks repeat. */
	time = HS_EMIT(code, IF, HS_EMIT(code, EQ, count, hs_emit_word(code, 0)), moment.local, time);
	*result = hs_is_word_constant(code, rest) ? plus(code, time, hs_node(code, rest)->imm)
											  : HS_EMIT(code, LOW_ADD, time, rest);
	return true;
}

static bool
compile_difference(HsCompiler *compiler, List *args, HsValue *result)
{
	Moment end;
	Moment start;

	if (!compile_moment(compiler, linitial(args), TIMESTAMPOID, NULL, &end) ||
		!compile_moment(compiler, lsecond(args), TIMESTAMPOID, NULL, &start))
		return false;
	*result = (HsValue){{.class = HS_CLASS_DURATION, .length = sizeof(Interval)},
						{HS_EMIT(&compiler->code, LOW_SUB, end.local, start.local)}};
	return true;
}

/* Converts between the types. The zone is that of whichever is a timestamptz. */
static bool
convert(HsCompiler *compiler, Expr *expr, Oid from, Oid to, const HsZone *zone, HsNode *result)
{
	Moment moment;

	if (zone == NULL ||
		!compile_moment(compiler, expr, from, from == TIMESTAMPTZOID ? zone : &hs_no_zone, &moment))
		return false;
	if (to == TIMESTAMPTZOID)
		*result = hs_from_local(compiler, zone, moment.local);
	else if (to == TIMESTAMPOID)
		*result = moment.local;
	else if (to == DATEOID)
		*result = moment.day;
	else
		*result = moment.time;
	return true;
}

static bool
cast(HsCompiler *compiler, Expr *expr, Oid from, Oid to, HsNode *result)
{
	bool has_zone = from == TIMESTAMPTZOID || to == TIMESTAMPTZOID;

	return convert(compiler, expr, from, to, has_zone ? hs_session_zone(compiler) : &hs_no_zone,
				   result);
}

bool
hs_compile_timestamp(HsCompiler *compiler, Expr *expr, Oid from, Oid to, HsNode *result)
{
	HsValue value;

	if (from != to)
		return compiler->hopeful && cast(compiler, expr, from, to, result);
	if (!hs_compile_part(compiler, expr, &value))
		return false;
	*result = hs_word(value);
	return true;
}

typedef enum Action
{
	EXTRACT,
	DATE_PART,
	TRUNCATE,
	BIN,
	ADD,
	SUBTRACT,
	DIFFERENCE,
	CAST,
	AT_TIME_ZONE
} Action;

typedef struct Function
{
	Oid oid;
	Action action;
	Oid from;
	Oid to; /* of a conversion */
} Function;

static const Function functions[] = {
	{F_EXTRACT_TEXT_DATE, EXTRACT, .from = DATEOID},
	{F_EXTRACT_TEXT_TIME, EXTRACT, .from = TIMEOID},
	{F_EXTRACT_TEXT_TIMESTAMP, EXTRACT, .from = TIMESTAMPOID},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, EXTRACT, .from = TIMESTAMPTZOID},
	{F_EXTRACT_TEXT_INTERVAL, EXTRACT, .from = INTERVALOID},
	{F_DATE_PART_TEXT_TIME, DATE_PART, .from = TIMEOID},
	{F_DATE_PART_TEXT_TIMESTAMP, DATE_PART, .from = TIMESTAMPOID},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, DATE_PART, .from = TIMESTAMPTZOID},
	{F_DATE_PART_TEXT_INTERVAL, DATE_PART, .from = INTERVALOID},
	{F_DATE_TRUNC_TEXT_TIMESTAMP, TRUNCATE, .from = TIMESTAMPOID},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, TRUNCATE, .from = TIMESTAMPTZOID},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, TRUNCATE, .from = TIMESTAMPTZOID},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, .action = BIN},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, .action = BIN},
	{F_DATE_PL_INTERVAL, ADD, .from = DATEOID},
	{F_TIMESTAMP_PL_INTERVAL, ADD, .from = TIMESTAMPOID},
	{F_TIMESTAMPTZ_PL_INTERVAL, ADD, .from = TIMESTAMPTZOID},
	{F_DATE_MI_INTERVAL, SUBTRACT, .from = DATEOID},
	{F_TIMESTAMP_MI_INTERVAL, SUBTRACT, .from = TIMESTAMPOID},
	{F_TIMESTAMPTZ_MI_INTERVAL, SUBTRACT, .from = TIMESTAMPTZOID},
	{F_TIMESTAMP_MI, .action = DIFFERENCE},
	{F_TIMESTAMPTZ_MI, .action = DIFFERENCE},
	{F_TIMESTAMP_DATE, CAST, DATEOID, TIMESTAMPOID},
	{F_TIMESTAMPTZ_DATE, CAST, DATEOID, TIMESTAMPTZOID},
	{F_DATE_TIMESTAMP, CAST, TIMESTAMPOID, DATEOID},
	{F_TIME_TIMESTAMP, CAST, TIMESTAMPOID, TIMEOID},
	{F_TIMESTAMPTZ_TIMESTAMP, CAST, TIMESTAMPOID, TIMESTAMPTZOID},
	{F_DATE_TIMESTAMPTZ, CAST, TIMESTAMPTZOID, DATEOID},
	{F_TIME_TIMESTAMPTZ, CAST, TIMESTAMPTZOID, TIMEOID},
	{F_TIMESTAMP_TIMESTAMPTZ, CAST, TIMESTAMPTZOID, TIMESTAMPOID},
	{F_TIMEZONE_TEXT_TIMESTAMP, AT_TIME_ZONE, TIMESTAMPOID, TIMESTAMPTZOID},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, AT_TIME_ZONE, TIMESTAMPTZOID, TIMESTAMPOID},
};

static bool
compile_call(HsCompiler *compiler, const Function *function, List *args, HsValue *result)
{
	HsNode *word = &result->parts[HS_PART_WORD];

	*result = hs_word_value(HS_NO_NODE);
	switch (function->action)
	{
		case EXTRACT:
		case DATE_PART:
			return compile_field(compiler, args, function->from, function->action == DATE_PART,
								 result);
		case TRUNCATE:
			return compile_truncation(compiler, args, function->from, word);
		case BIN:
			return compile_bin(compiler, args, word);
		case ADD:
		case SUBTRACT:
			return compile_addition(compiler, args, function->from,
									function->action == ADD ? 1 : -1, word);
		case DIFFERENCE:
			return compile_difference(compiler, args, result);
		case CAST:
			return cast(compiler, linitial(args), function->from, function->to, word);
		case AT_TIME_ZONE:
			return convert(compiler, lsecond(args), function->from, function->to,
						   hs_named_zone(compiler, linitial(args)), word);
	}
	return false;
}

bool
hs_compile_datetime_function(HsCompiler *compiler, Oid function, List *args, HsValue *result)
{
	for (size_t i = 0; compiler->hopeful && i < lengthof(functions); i++)
		if (functions[i].oid == function)
			return compile_call(compiler, &functions[i], args, result);
	return false;
}
