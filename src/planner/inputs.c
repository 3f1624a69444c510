/*
 * Translates what a query level reads: tables, subqueries, CTEs, functions and VALUES lists.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "planner/level.h"
#include "planner/skipping.h"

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
		scan->unskipped_share = hs_unskipped_share(level->root, rel);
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

/* A column that nothing above reads may have no value in the members. */
static List *
member_columns(HsLevel *level, RelOptInfo *parent, const AppendRelInfo *link)
{
	List *columns = NIL;
	Bitmapset *in_target = NULL; /* attr_needed leaves out what only a placeholder reads */
	ListCell *cell;

	pull_varattnos((Node *) parent->reltarget->exprs, parent->relid, &in_target);
	foreach(cell, link->translated_vars)
	{
		Node *expr = lfirst(cell);
		bool is_read =
			parent->reloptkind != RELOPT_BASEREL ||
			bms_is_member(foreach_current_index(cell) + 1 - FirstLowInvalidHeapAttributeNumber,
						  in_target) ||
			!bms_is_empty(parent->attr_needed[foreach_current_index(cell) + 1 - parent->min_attr]);

		columns =
			lappend(columns, is_read ? hs_translate_expression(level, expr)
									 : makeNullConst(exprType(expr), -1, exprCollation(expr)));
	}
	return columns;
}

/* The members have been given the restrictions of the whole. */
static HsOperation *
translate_union_all(HsLevel *level, RelOptInfo *rel, Alias *names)
{
	HsOperation *all = NULL;
	ListCell *cell;

	foreach(cell, level->root->append_rel_list)
	{
		AppendRelInfo *link = lfirst(cell);
		RelOptInfo *member = link->parent_relid == rel->relid
								 ? level->root->simple_rel_array[link->child_relid]
								 : NULL;

		if (member == NULL || IS_DUMMY_REL(member))
			continue;

		HsOperation *operation = hs_translate_relation(level, member);

		if (operation == NULL)
			return NULL;
		all = hs_append(
			level->translation, all,
			hs_project(level->translation, operation, member_columns(level, rel, link), names),
			names);
	}
	return all;
}

static HsOperation *
translate_cte(HsLevel *level, const RangeTblEntry *entry)
{
	HsTranslation *translation = level->translation;
	PlannerInfo *owner = level->root;
	PlannerInfo *cte = NULL;
	HsOperation *shared = NULL;
	ListCell *cell;

	for (Index up = 0; up < entry->ctelevelsup; up++)
		owner = owner->parent_root;
	foreach(cell, owner->parse->cteList)
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, entry->ctename) == 0 &&
			foreach_current_index(cell) < list_length(owner->cte_plan_ids))
			cte = list_nth(translation->global->subroots,
						   list_nth_int(owner->cte_plan_ids, foreach_current_index(cell)) - 1);
	if (cte == NULL || entry->self_reference)
		return hs_decline(translation, "recursion");
	foreach(cell, translation->shared_roots)
		if (lfirst(cell) == cte)
			shared = hs_read_shared(translation, foreach_current_index(cell));
	if (shared == NULL)
	{
		HsOperation *operation = hs_translate_subquery(translation, cte, entry->eref);

		if (operation == NULL)
			return NULL;
		shared =
			hs_share(translation, hs_join_subplans(translation, operation, &(List *){NIL}), cte);
	}
	return hs_project(translation, shared,
					  hs_operation_columns(list_nth(translation->shared, shared->shared)),
					  entry->eref);
}

static HsOperation *
translate_rows(HsLevel *level, RangeTblEntry *entry)
{
	HsOperation *operation = hs_define(level->translation, HS_OPERATION_ROWS, NULL, entry->eref);
	List *columns;
	ListCell *cell;

	if (list_length(entry->functions) > 1 || entry->funcordinality)
		return hs_decline(level->translation, "ROWS FROM or WITH ORDINALITY");
	if (entry->rtekind == RTE_RESULT)
	{
		operation->source = (Node *) list_make1(NIL);
		return operation;
	}
	operation->source = hs_translate_expression(level, entry->functions ? linitial(entry->functions)
																		: entry->values_lists);
	if (contain_subplans(operation->source))
		return hs_decline(level->translation, "a subquery among a function's arguments or VALUES");
	columns = hs_entry_columns(entry);
	foreach(cell, columns)
		lfirst(cell) = makeNullConst(exprType(lfirst(cell)), exprTypmod(lfirst(cell)),
									 exprCollation(lfirst(cell)));
	operation->terms = hs_make_terms(columns);
	return operation;
}

HsOperation *
hs_translate_input(HsLevel *level, RelOptInfo *rel)
{
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, level->root);
	HsOperation *operation;

	switch (entry->rtekind)
	{
		case RTE_RELATION:
			operation = hs_define(level->translation, HS_OPERATION_SCAN, NULL, entry->eref);
			add_heaps(level, operation, rel, rel, &(BlockNumber){0});
			level->translation->reads_table = true;
			return operation;
		case RTE_SUBQUERY:
			if (entry->inh)
				return translate_union_all(level, rel, entry->eref);
			return rel->subroot
					   ? hs_translate_subquery(level->translation, rel->subroot, entry->eref)
					   : hs_decline(level->translation, "an input known to be empty");
		case RTE_CTE:
			return translate_cte(level, entry);
		case RTE_FUNCTION:
		case RTE_VALUES:
		case RTE_RESULT:
			return translate_rows(level, entry);
		default:
			return hs_decline(level->translation, "XMLTABLE, JSON_TABLE or a transition table");
	}
}
