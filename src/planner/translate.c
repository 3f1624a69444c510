/*
 * Translates the steps of a query level that come after its joins, and its expressions.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/translate.h"

void *
hs_decline(HsTranslation *translation, const char *obstacle)
{
	if (translation->obstacle == NULL)
		translation->obstacle = obstacle;
	return NULL;
}

int
hs_add_table(HsTranslation *translation, Alias *names)
{
	translation->names = lappend(translation->names, names);
	return list_length(translation->names);
}

/* These show how a value is stored, which the engine does not keep. */
static bool
inspects_storage(Oid function)
{
	return function == F_PG_COLUMN_SIZE || function == F_PG_COLUMN_COMPRESSION ||
		   function == HS_F_PG_COLUMN_TOAST_CHUNK_ID;
}

static bool
find_inspection(Node *node, void *context)
{
	if (node && IsA(node, FuncExpr) && inspects_storage(((FuncExpr *) node)->funcid))
		return true;
	return expression_tree_walker(node, find_inspection, context);
}

/* Stock's nodes above ours would see values that we have decompressed. */
static bool
is_storage_inspected(PlannerInfo *root)
{
	for (; root; root = root->parent_root)
		if (find_inspection((Node *) list_make3(root->parse->targetList, root->parse->jointree,
												root->parse->havingQual),
							NULL))
			return true;
	return false;
}

static Node *
translate_node(Node *node, void *context)
{
	HsLevel *level = context;
	const char *obstacle = NULL;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
	{
		Var *var = (Var *) node;

		if (var->varattno > 0 && var->varlevelsup == 0 && level->tables[var->varno] != 0)
			return (Node *) makeVar(level->tables[var->varno], var->varattno, var->vartype,
									var->vartypmod, var->varcollid, 0);
		obstacle = "a system column or a whole row";
	}
	else if (IsA(node, SubPlan) || IsA(node, AlternativeSubPlan))
		obstacle = "a subquery that runs for each row";
	else if (IsA(node, PlaceHolderVar))
		obstacle = "an expression on the nullable side of an outer join";
	else if (IsA(node, WindowFunc) || IsA(node, GroupingFunc) || IsA(node, CurrentOfExpr))
		obstacle = "a window function or grouping set";

	if (obstacle == NULL)
		return expression_tree_mutator(node, translate_node, level);
	hs_decline(level->translation, obstacle);
	return node;
}

void *
hs_translate_expression(HsLevel *level, void *expr)
{
	if (contain_volatile_functions(expr))
		hs_decline(level->translation, "a volatile function");
	return translate_node(expr, level);
}

List *
hs_clause_terms(PlannerInfo *root, List *clauses)
{
	List *terms = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		HsTerm *term = hs_make_term(
			(Expr *) get_sortgroupclause_expr(clause, root->processed_tlist), HS_FUNCTION_VALUE);

		term->order = clause->sortop;
		term->nulls_first = clause->nulls_first;
		terms = lappend(terms, term);
	}
	return terms;
}

/* Copies of the terms, with other expressions. */
static List *
with_expressions(List *terms, List *exprs)
{
	List *copies = NIL;
	ListCell *term;
	ListCell *expr;

	forboth(term, terms, expr, exprs)
	{
		HsTerm *copy = palloc(sizeof(HsTerm));

		*copy = *(HsTerm *) lfirst(term);
		copy->expr = lfirst(expr);
		copies = lappend(copies, copy);
	}
	return copies;
}

static double
upper_rows(PlannerInfo *root, UpperRelationKind kind)
{
	RelOptInfo *rel = fetch_upper_rel(root, kind, NULL);

	return rel->cheapest_total_path ? rel->cheapest_total_path->rows : 1;
}

static const char *
level_obstacle(PlannerInfo *root, HsExtent extent)
{
	Query *query = root->parse;

	if (query->setOperations)
		return "a set operation";
	if (root->rowMarks || root->hasRecursion)
		return "a locking clause or recursion";
	if (query->hasTargetSRFs)
		return "a set-returning function";
	if (is_storage_inspected(root))
		return "a function that inspects storage";
	if (root->minmax_aggs)
		return "min or max from an index";
	if (extent >= HS_THROUGH_GROUPING && query->groupingSets)
		return "grouping sets";
	if (extent >= HS_THROUGH_DISTINCT && (query->hasWindowFuncs || query->hasDistinctOn))
		return "a window function or DISTINCT ON";
	return NULL;
}

/* The lists of expressions that lie above a level's grouping. */
enum
{
	OUTPUTS,
	ORDER,
	DISTINCT,
	HAVING
};

static HsOperation *
translate_level(HsTranslation *translation, PlannerInfo *root, const HsGoal *goal, List **outputs)
{
	Query *query = root->parse;
	HsLevel level = {translation, root, palloc0(root->simple_rel_array_size * sizeof(int))};
	const char *obstacle = level_obstacle(root, goal->extent);

	check_stack_depth();
	if (obstacle)
		return hs_decline(translation, obstacle);

	HsOperation *operation = hs_translate_relation(&level, hs_top_relation(root));

	if (operation == NULL)
		return NULL;

	bool grouped = goal->extent >= HS_THROUGH_GROUPING &&
				   (query->groupClause || query->hasAggs || root->hasHavingQual);
	List *distinct =
		goal->extent >= HS_THROUGH_DISTINCT ? hs_clause_terms(root, query->distinctClause) : NIL;
	List *keys = grouped ? hs_clause_terms(root, hs_group_clauses(root)) : NIL;
	List *above = hs_translate_expression(
		&level, list_make4(goal->outputs, hs_term_expressions(goal->order),
						   hs_term_expressions(distinct), grouped ? query->havingQual : NULL));

	keys = with_expressions(keys, hs_translate_expression(&level, hs_term_expressions(keys)));
	if (grouped && translation->obstacle == NULL)
	{
		operation = hs_translate_grouping(translation, operation, keys,
										  upper_rows(root, UPPERREL_GROUP_AGG), &above);
		operation->conditions = list_nth(above, HAVING);
	}
	if (distinct && translation->obstacle == NULL)
		operation = hs_translate_grouping(translation, operation,
										  with_expressions(distinct, list_nth(above, DISTINCT)),
										  upper_rows(root, UPPERREL_DISTINCT), &above);
	if (goal->order || goal->limited)
	{
		operation = hs_make_operation(HS_OPERATION_SORT, operation);
		operation->keys = with_expressions(goal->order, list_nth(above, ORDER));
		operation->rows = goal->rows;
		if (goal->limited)
		{
			operation->offset = hs_translate_expression(&level, query->limitOffset);
			operation->limit = hs_translate_expression(&level, query->limitCount);
		}
		if (goal->limited && query->limitOption == LIMIT_OPTION_WITH_TIES)
			hs_decline(translation, "WITH TIES");
	}

	ListCell *cell;

	*outputs = list_nth(above, OUTPUTS);
	foreach(cell, *outputs)
		if (get_typlen(exprType(lfirst(cell))) < -1)
			hs_decline(translation, "a cstring");
	return translation->obstacle ? NULL : operation;
}

HsOperation *
hs_translate_subquery(HsTranslation *translation, PlannerInfo *root, Alias *names)
{
	Query *query = root->parse;
	HsGoal goal = {.extent = HS_THROUGH_DISTINCT,
				   .limited = query->limitCount || query->limitOffset,
				   .rows = upper_rows(root, UPPERREL_FINAL)};
	List *outputs;
	ListCell *cell;

	if (query->setOperations)
		return hs_decline(translation, "a set operation");

	/* OFFSET 0 only keeps the planner from flattening the subquery. */
	if (query->limitCount == NULL && query->limitOffset && IsA(query->limitOffset, Const) &&
		((Const *) query->limitOffset)->constvalue == 0)
		goal.limited = false;
	if (goal.limited && query->sortClause == NIL)
		return hs_decline(translation, "a subquery with a limit but no order");
	goal.order = hs_clause_terms(root, query->sortClause);
	foreach(cell, root->processed_tlist)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			goal.outputs = lappend(goal.outputs, lfirst_node(TargetEntry, cell)->expr);

	HsOperation *input = translate_level(translation, root, &goal, &outputs);

	if (input == NULL)
		return NULL;

	HsOperation *projection = hs_make_operation(HS_OPERATION_PROJECT, input);

	projection->table = hs_add_table(translation, names);
	foreach(cell, outputs)
		projection->terms =
			lappend(projection->terms, hs_make_term(lfirst(cell), HS_FUNCTION_VALUE));
	return projection;
}

HsPlan *
hs_translate(HsTranslation *translation, PlannerInfo *root, const HsGoal *goal)
{
	HsPlan *plan = palloc(sizeof(HsPlan));

	plan->root = translate_level(translation, root, goal, &plan->outputs);
	plan->names = translation->names;
	return plan->root ? plan : NULL;
}
