/*
 * Translates a query level's tables and joins.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "engine/stage.h"
#include "planner/joins.h"
#include "planner/translate.h"

typedef struct RankedCondition
{
	Expr *clause;
	Index security_level;
	Cost cost;
	int position;
} RankedCondition;

static int
compare_conditions(const ListCell *left, const ListCell *right)
{
	const RankedCondition *a = lfirst(left);
	const RankedCondition *b = lfirst(right);

	if (a->security_level != b->security_level)
		return a->security_level < b->security_level ? -1 : 1;
	if (a->cost != b->cost)
		return a->cost < b->cost ? -1 : 1;
	return a->position - b->position;
}

/* In stock's order, so that a condition sees only the rows that it would there. */
static List *
translate_conditions(HsLevel *level, List *restrictions)
{
	List *ranked = NIL;
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, restrictions)
	{
		RestrictInfo *restriction = lfirst(cell);
		RankedCondition *condition = palloc(sizeof(RankedCondition));
		QualCost cost;

		cost_qual_eval_node(&cost, (Node *) restriction, level->root);
		*condition = (RankedCondition){restriction->clause, restriction->security_level,
									   cost.per_tuple, foreach_current_index(cell)};
		if (restriction->leakproof && cost.per_tuple < 10 * cpu_operator_cost)
			condition->security_level = 0;
		ranked = lappend(ranked, condition);
	}
	list_sort(ranked, compare_conditions);
	foreach(cell, ranked)
		clauses = lappend(clauses, ((RankedCondition *) lfirst(cell))->clause);
	return hs_translate_expression(level, clauses);
}

static void
add_heap(HsLevel *level, HsOperation *scan, RelOptInfo *rel, RelOptInfo *top,
		 BlockNumber *most_pages)
{
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, level->root);
	Relation relation = table_open(entry->relid, NoLock);
	List *attnums = NIL;

	if (relation->rd_tableam != GetHeapamTableAmRoutine() || IsCatalogRelation(relation) ||
		entry->tablesample)
		hs_decline(level->translation,
				   "a foreign table, a catalog, a sample or another access method");
	table_close(relation, NoLock);

	for (AttrNumber attnum = 1; rel != top && attnum <= top->max_attr; attnum++)
		attnums = lappend_int(attnums, attnum);
	if (rel != top)
	{
		List *ancestry = NIL;
		ListCell *step;
		ListCell *cell;

		for (Index relid = rel->relid; relid != top->relid;
			 relid = level->root->append_rel_array[relid]->parent_relid)
			ancestry = lcons(level->root->append_rel_array[relid], ancestry);
		foreach(step, ancestry)
			foreach(cell, attnums)
			{
				Var *var = lfirst_int(cell)
							   ? list_nth(lfirst_node(AppendRelInfo, step)->translated_vars,
										  lfirst_int(cell) - 1)
							   : NULL;

				lfirst_int(cell) = var ? var->varattno : 0; /* 0 for a dropped column */
			}
	}
	scan->relations = lappend_oid(scan->relations, entry->relid);
	scan->attnums = lappend(scan->attnums, attnums);

	/* The density of the largest part stands for all. */
	if (rel->pages > *most_pages)
	{
		*most_pages = rel->pages;
		scan->rows_per_page = rel->tuples / rel->pages;
	}
}

/* Adds the table, or those of its descendants that planning has not ruled out. */
static void
add_heaps(HsLevel *level, HsOperation *scan, RelOptInfo *rel, RelOptInfo *top,
		  BlockNumber *most_pages)
{
	PlannerInfo *root = level->root;
	ListCell *cell;

	if (rel == NULL || IS_DUMMY_REL(rel))
		return;
	if (!planner_rt_fetch(rel->relid, root)->inh)
		add_heap(level, scan, rel, top, most_pages);
	else
		foreach(cell, root->append_rel_list)
		{
			AppendRelInfo *link = lfirst(cell);

			if (link->parent_relid == rel->relid)
				add_heaps(level, scan, root->simple_rel_array[link->child_relid], top, most_pages);
		}
}

static HsOperation *
translate_base(HsLevel *level, RelOptInfo *rel)
{
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, level->root);
	HsOperation *operation;

	if (entry->rtekind == RTE_RELATION)
	{
		operation = hs_make_operation(HS_OPERATION_SCAN, NULL);
		operation->table = hs_add_table(level->translation, entry->eref);
		add_heaps(level, operation, rel, rel, &(BlockNumber){0});
	}
	else if (entry->rtekind == RTE_SUBQUERY && rel->subroot)
		operation = hs_translate_subquery(level->translation, rel->subroot, entry->eref);
	else
		return hs_decline(level->translation, "an input that is not a table or a subquery");
	if (operation == NULL)
		return NULL;
	level->tables[rel->relid] = operation->table;
	operation->conditions = translate_conditions(level, rel->baserestrictinfo);
	return operation;
}

static HsOperation *
translate_join(HsLevel *level, const HsJoinChoice *choice)
{
	HsOperation *join =
		hs_make_operation(HS_OPERATION_JOIN, hs_translate_relation(level, choice->outer));
	List *further = NIL;
	List *filters = NIL;
	ListCell *cell;

	join->inner = join->input ? hs_translate_relation(level, choice->inner) : NULL;
	if (join->inner == NULL)
		return NULL;
	join->join_type = choice->type;
	foreach(cell, choice->restrictions)
	{
		RestrictInfo *restriction = lfirst(cell);

		/* A key can take two of the engine's. */
		if (hs_is_join_key(choice, restriction) &&
			list_length(join->equalities) < HS_MAX_JOIN_KEYS / 2)
		{
			OpExpr *equality = hs_translate_expression(level, restriction->clause);

			if (!bms_is_subset(restriction->left_relids, choice->outer->relids))
				CommuteOpExpr(equality);
			join->equalities = lappend(join->equalities, equality);
		}
		else if (choice->type != JOIN_INNER && hs_is_join_condition(choice, restriction))
			further = lappend(further, restriction);
		else
			filters = lappend(filters, restriction);
	}
	join->join_conditions = translate_conditions(level, further);
	join->conditions = translate_conditions(level, filters);
	return join;
}

HsOperation *
hs_translate_relation(HsLevel *level, RelOptInfo *rel)
{
	const HsJoinChoice *choice =
		rel && IS_JOIN_REL(rel) ? hs_join_choice(level->translation->joins, rel) : NULL;
	HsOperation *operation;

	check_stack_depth();
	if (rel == NULL || IS_DUMMY_REL(rel))
		return hs_decline(level->translation, "an input known to be empty");
	if (rel->lateral_relids)
		return hs_decline(level->translation, "a lateral reference");
	if (IS_JOIN_REL(rel) && choice == NULL)
		return hs_decline(level->translation, "a full join");
	operation = choice ? translate_join(level, choice) : translate_base(level, rel);
	if (operation == NULL || level->translation->obstacle)
		return NULL;
	operation->rows = rel->rows;
	return operation;
}
