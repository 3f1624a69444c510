/*
 * Translates aggregates into the few that the engine has.
 *
 * An average is a sum over a count, divided by the function that stock's own would call. DISTINCT
 * makes two groupings: the first has the argument as a further key, and the second adds up its
 * rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compiler/types.h"
#include "engine/stage.h"
#include "planner/translate.h"

typedef struct Grouping
{
	HsTranslation *translation;
	HsOperation *result;
	HsOperation *partial; /* the first of two, if an aggregate has DISTINCT */
	HsTerm *distinct;
	List *keys; /* as they were given */
} Grouping;

static Expr *
call(Oid function, Oid type, Expr *first, Expr *second)
{
	return (Expr *) makeFuncExpr(function, type,
								 second ? list_make2(first, second) : list_make1(first), InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

static Expr *
zero(Oid type)
{
	return (Expr *) makeConst(type, -1, InvalidOid, 8, 0, false, true);
}

static Expr *
add_term(HsOperation *aggregate, HsTerm *term)
{
	ListCell *cell;

	foreach(cell, aggregate->terms)
	{
		HsTerm *other = lfirst(cell);

		if (other->function == term->function && other->type == term->type &&
			other->order == term->order && other->collation == term->collation &&
			equal(other->expr, term->expr))
			break;
	}

	int index = cell ? list_cell_number(aggregate->terms, cell) : list_length(aggregate->terms);

	if (cell == NULL)
		aggregate->terms = lappend(aggregate->terms, term);
	return (Expr *) hs_operation_column(aggregate, list_length(aggregate->keys) + index + 1);
}

/* Adds a term over the input's rows, or with `distinct`, over the first grouping's. */
static Expr *
aggregate_term(Grouping *grouping, HsTerm term, bool distinct)
{
	HsTerm *added = palloc(sizeof(HsTerm));

	*added = term;
	if (grouping->partial == NULL || distinct)
		return add_term(grouping->result, added);

	bool counts =
		term.function == HS_FUNCTION_COUNT || term.function == HS_FUNCTION_COUNT_FOR_AVERAGE;

	term.expr = add_term(grouping->partial, added);
	term.function = counts ? HS_FUNCTION_SUM : term.function;

	Expr *total = aggregate_term(grouping, term, true);

	if (!counts)
		return total;

	CoalesceExpr *count = makeNode(CoalesceExpr);

	count->coalescetype = INT8OID;
	count->args = list_make2(total, zero(INT8OID));
	return (Expr *) count;
}

static Expr *
sum(Grouping *grouping, Expr *arg, Oid type, bool distinct)
{
	return aggregate_term(
		grouping, (HsTerm){.expr = arg, .function = HS_FUNCTION_SUM, .type = type}, distinct);
}

static Expr *
count(Grouping *grouping, Expr *arg, HsFunction function, bool distinct)
{
	return aggregate_term(grouping, (HsTerm){.expr = arg, .function = function, .type = INT8OID},
						  distinct);
}

/* The argument, NULL in the rows that FILTER leaves out. */
static Expr *
filtered_argument(const Aggref *aggref)
{
	Expr *arg = aggref->args ? linitial_node(TargetEntry, aggref->args)->expr
							 : (Expr *) makeBoolConst(true, false);

	if (aggref->aggfilter == NULL)
		return arg;

	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = aggref->aggfilter;
	when->result = arg;
	choice->casetype = exprType((Node *) arg);
	choice->casecollid = exprCollation((Node *) arg);
	choice->args = list_make1(when);
	choice->defresult =
		(Expr *) makeNullConst(choice->casetype, exprTypmod((Node *) arg), choice->casecollid);
	return (Expr *) choice;
}

/* The operator by which an aggregate gives the first value, as min, max and bool_and do. */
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

static Expr *
translate_aggregate(Grouping *grouping, Aggref *aggref)
{
	bool distinct = aggref->aggdistinct != NIL;
	Expr *arg = filtered_argument(aggref);

	if (distinct)
		arg = (Expr *) hs_operation_column(grouping->partial, list_length(grouping->partial->keys));
	if (aggref->aggorder != NIL || !hs_is_builtin(aggref->aggfnoid))
		return hs_decline(grouping->translation, "an ordered or user-defined aggregate");

	switch (aggref->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return count(grouping, arg, HS_FUNCTION_COUNT, distinct);
		case F_SUM_INT2:
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
		case F_SUM_FLOAT8:
			return sum(grouping, arg, aggref->aggtype, distinct);
		case F_SUM_FLOAT4:
			return call(F_FLOAT4_FLOAT8, FLOAT4OID, sum(grouping, arg, FLOAT8OID, distinct), NULL);
		case F_AVG_INT2:
		case F_AVG_INT4:
		case F_AVG_INT8:
		case F_AVG_NUMERIC:
			return call(F_NUMERIC_DIV, NUMERICOID, sum(grouping, arg, NUMERICOID, distinct),
						call(F_NUMERIC_INT8, NUMERICOID,
							 count(grouping, arg, HS_FUNCTION_COUNT, distinct), NULL));
		case F_AVG_FLOAT4:
		case F_AVG_FLOAT8:
			/* Stock's sum starts at +0 here, and at the first value in sum(). */
			return call(F_FLOAT8DIV, FLOAT8OID,
						call(F_FLOAT8PL, FLOAT8OID, sum(grouping, arg, FLOAT8OID, distinct),
							 zero(FLOAT8OID)),
						call(F_FLOAT8_INT8, FLOAT8OID,
							 count(grouping, arg, HS_FUNCTION_COUNT_FOR_AVERAGE, distinct), NULL));
		default:
			break;
	}

	HsTerm first = {.expr = arg,
					.function = HS_FUNCTION_FIRST,
					.order = ordering_operator(aggref->aggfnoid),
					.collation = aggref->inputcollid};

	if (!OidIsValid(first.order))
		return hs_decline(grouping->translation,
						  psprintf("the aggregate %s", get_func_name(aggref->aggfnoid)));
	return aggregate_term(grouping, first, distinct);
}

static Node *
rewrite_above(Node *node, void *context)
{
	Grouping *grouping = context;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	foreach(cell, grouping->keys)
		if (equal(node, ((HsTerm *) lfirst(cell))->expr) && !IsA(node, Const))
			return (Node *) hs_operation_column(grouping->result, foreach_current_index(cell) + 1);
	if (IsA(node, Aggref))
	{
		Expr *value = translate_aggregate(grouping, (Aggref *) node);

		return value ? (Node *) value : node;
	}

	/* A column that depends on the keys. */
	if (IsA(node, Var))
		return (Node *) aggregate_term(grouping, *hs_make_term((Expr *) node, HS_FUNCTION_VALUE),
									   false);
	return expression_tree_mutator(node, rewrite_above, grouping);
}

static bool
find_distinct(Node *node, void *context)
{
	Grouping *grouping = context;

	if (node == NULL)
		return false;
	if (!IsA(node, Aggref))
		return expression_tree_walker(node, find_distinct, grouping);

	Aggref *aggref = (Aggref *) node;

	if (aggref->aggdistinct == NIL)
		return false;

	HsTerm *term = hs_make_term(filtered_argument(aggref), HS_FUNCTION_VALUE);

	term->order = linitial_node(SortGroupClause, aggref->aggdistinct)->sortop;
	if (grouping->distinct && !equal(grouping->distinct->expr, term->expr))
		hs_decline(grouping->translation, "DISTINCT aggregates of different arguments");
	grouping->distinct = term;
	return false;
}

static HsOperation *
make_aggregate(HsTranslation *translation, HsOperation *input, List *keys, double groups)
{
	HsOperation *aggregate = hs_make_operation(HS_OPERATION_AGGREGATE, input);
	ListCell *cell;

	aggregate->table = hs_add_table(translation, makeAlias("groups", NIL));
	aggregate->keys = keys;
	aggregate->rows = groups;
	foreach(cell, keys)
		if (!OidIsValid(((HsTerm *) lfirst(cell))->order))
			hs_decline(translation, "grouping by a type that has no order");
	if (list_length(keys) > HS_MAX_KEYS / 2)
		hs_decline(translation, "too many grouping keys");
	return aggregate;
}

HsOperation *
hs_translate_grouping(HsTranslation *translation, HsOperation *input, List *keys, double groups,
					  List **above)
{
	Grouping grouping = {.translation = translation, .keys = keys};
	ListCell *cell;

	find_distinct((Node *) *above, &grouping);
	if (grouping.distinct)
	{
		input = grouping.partial =
			make_aggregate(translation, input, lappend(list_copy(keys), grouping.distinct),
						   Max(groups, input->rows / 4));
		keys = NIL;
		foreach(cell, grouping.keys)
		{
			HsTerm *key =
				hs_make_term((Expr *) hs_operation_column(input, foreach_current_index(cell) + 1),
							 HS_FUNCTION_VALUE);

			key->order = ((HsTerm *) lfirst(cell))->order;
			keys = lappend(keys, key);
		}
	}
	grouping.result = make_aggregate(translation, input, keys, groups);
	*above = (List *) rewrite_above((Node *) *above, &grouping);
	return grouping.result;
}
