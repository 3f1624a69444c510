/*
 * Writes SQL's common aggregates in the few that the engine has. An average is a sum over a count,
 * divided as stock's own would divide it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "compiler/types.h"
#include "planner/level.h"
#include "planner/operators.h"

Expr *
hs_filtered(Expr *argument, Expr *filter)
{
	if (argument == NULL)
		argument = (Expr *) makeBoolConst(true, false);
	return filter ? hs_case(filter, argument, NULL) : argument;
}

/* The operator by which an aggregate gives the least value, as min, max and bool_and do. */
static Oid
ordering_operator(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", function);

	Oid order = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;

	ReleaseSysCache(tuple);
	return order;
}

Expr *
hs_decompose_aggregate(Oid function, Oid type, Expr *argument, Oid collation, HsTermAdder add,
					   void *context)
{
	HsTerm sum = {.expr = argument, .function = HS_FUNCTION_SUM, .type = type};
	HsTerm count = {.expr = argument, .function = HS_FUNCTION_COUNT, .type = INT8OID};
	Expr *total;

	switch (function)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return add(context, count);
		case F_SUM_INT2:
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
		case F_SUM_FLOAT8:
			return add(context, sum);
		case F_SUM_FLOAT4:
			sum.type = FLOAT8OID;
			return hs_call(F_FLOAT4_FLOAT8, FLOAT4OID, add(context, sum), NULL);
		case F_AVG_INT2:
		case F_AVG_INT4:
		case F_AVG_INT8:
		case F_AVG_NUMERIC:
			total = add(context, sum);
			return hs_apply_operator(HS_NUMERIC_DIVIDE, total,
									 hs_call(F_NUMERIC_INT8, NUMERICOID, add(context, count), NULL),
									 InvalidOid);
		case F_AVG_FLOAT4:
		case F_AVG_FLOAT8:
			/* Stock's sum starts at +0 here, and at the first value in sum(). */
			total =
				hs_apply_operator(HS_FLOAT8_PLUS, add(context, sum),
								  hs_call(F_FLOAT8_INT8, FLOAT8OID, hs_int8(0), NULL), InvalidOid);
			count.function = HS_FUNCTION_COUNT_FOR_AVERAGE;
			return hs_apply_operator(HS_FLOAT8_DIVIDE, total,
									 hs_call(F_FLOAT8_INT8, FLOAT8OID, add(context, count), NULL),
									 InvalidOid);
		default:
			break;
	}

	HsTerm least = {.expr = argument, .function = HS_FUNCTION_LEAST, .collation = collation};

	least.order = hs_is_builtin(function) ? ordering_operator(function) : InvalidOid;
	return OidIsValid(least.order) ? add(context, least) : NULL;
}
