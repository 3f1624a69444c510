/*
 * A scan skips the segments whose min and max rule them out. For a range of a column by which the
 * table happens to be ordered, that is nearly all of them, and the engine can match an index.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_statistic.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "planner/skipping.h"
#include "storage/cache.h"

#define ORDERED_CORRELATION 0.99

/* The column that a restriction compares with a value, or NULL. */
static Var *
compared_column(const RestrictInfo *restriction)
{
	const Expr *clause = restriction->clause;

	if (!is_opclause(clause) || list_length(((OpExpr *) clause)->args) != 2)
		return NULL;

	Node *column =
		bms_is_empty(restriction->left_relids) ? get_rightop(clause) : get_leftop(clause);

	return IsA(column, Var) && get_typbyval(exprType(column)) ? (Var *) column : NULL;
}

static bool
is_ordered_by(PlannerInfo *root, Var *column)
{
	VariableStatData statistics;
	AttStatsSlot slot;
	bool is_ordered = false;

	examine_variable(root, (Node *) column, 0, &statistics);
	if (HeapTupleIsValid(statistics.statsTuple) &&
		get_attstatsslot(&slot, statistics.statsTuple, STATISTIC_KIND_CORRELATION, InvalidOid,
						 ATTSTATSSLOT_NUMBERS))
	{
		is_ordered = fabsf(slot.numbers[0]) > ORDERED_CORRELATION;
		free_attstatsslot(&slot);
	}
	ReleaseVariableStats(statistics);
	return is_ordered;
}

double
hs_unskipped_share(PlannerInfo *root, RelOptInfo *rel)
{
	List *ranges = NIL;
	ListCell *cell;

	if (rel->pages <= HS_SEGMENT_PAGES)
		return 1;
	foreach(cell, rel->baserestrictinfo)
	{
		Var *column = compared_column(lfirst(cell));

		if (column != NULL && is_ordered_by(root, column))
			ranges = lappend(ranges, lfirst(cell));
	}
	return fmin(1, clauselist_selectivity(root, ranges, 0, JOIN_INNER, NULL) +
					   (double) HS_SEGMENT_PAGES / rel->pages);
}
