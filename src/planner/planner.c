/*
 * Puts our node into plans.
 *
 * Stock finishes planning each query level first. We then replace the highest path that we can
 * compute by a CustomPath with the same costs, which keeps that path as its twin. Offering paths of
 * our own would not do: add_path() frees the one that loses, and Gather paths do not exist yet when
 * the hooks for scans and joins run.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "executor/node.h"
#include "monitor/shared.h"
#include "planner/joins.h"
#include "planner/planner.h"
#include "planner/translate.h"
#include "settings.h"

/* One call of the planner. They nest. */
typedef struct Planning
{
	bool active;
	bool is_cursor;
	HTAB *joins;
} Planning;

static Planning *planning;
static planner_hook_type next_planner;
static set_join_pathlist_hook_type next_join_hook;
static create_upper_paths_hook_type next_upper_hook;

static Plan *
plan_node(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->scan.plan.targetlist = tlist;
	scan->custom_scan_tlist = copyObject(tlist);
	scan->custom_plans = children;
	scan->custom_private = path->custom_private;
	scan->methods = &hs_scan_methods;
	if (ExecSupportsBackwardScan(linitial(children)))
		scan->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = HS_NODE_NAME,
											   .PlanCustomPath = plan_node};

static Path *
wrap(Path *twin, const HsPlan *plan, RelOptInfo *final_rel)
{
	CustomPath *path = makeNode(CustomPath);

	path->path = *twin;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parent = final_rel; /* the twin applies its relation's restrictions */
	path->path.parallel_aware = false;
	path->custom_paths = list_make1(twin);
	path->custom_private = hs_plan_to_list(plan);
	path->methods = &path_methods;
	return &path->path;
}

/* Where a path keeps its only input, or NULL. */
static Path **
input_of(Path *path)
{
	switch (nodeTag(path))
	{
#define INPUT(type, field)                                                                         \
	case T_##type:                                                                                 \
		return &((type *) path)->field
		INPUT(AggPath, subpath);
		INPUT(GatherMergePath, subpath);
		INPUT(GatherPath, subpath);
		INPUT(GroupPath, subpath);
		INPUT(GroupingSetsPath, subpath);
		INPUT(IncrementalSortPath, spath.subpath);
		INPUT(LimitPath, subpath);
		INPUT(ModifyTablePath, subpath);
		INPUT(ProjectSetPath, subpath);
		INPUT(ProjectionPath, subpath);
		INPUT(SortPath, subpath);
		INPUT(UpperUniquePath, subpath);
		INPUT(WindowAggPath, subpath);
#undef INPUT
		default:
			return NULL;
	}
}

static bool
is_gather(const Path *path)
{
	return IsA(path, GatherPath) || IsA(path, GatherMergePath);
}

/* Does it read all its input before it returns a row? */
static bool
blocks(Path *path)
{
	if (IsA(path, SortPath) ||
		(IsA(path, AggPath) && ((AggPath *) path)->aggstrategy != AGG_SORTED))
		return true;
	return input_of(path) && blocks(*input_of(path));
}

/* Finds which of the level's steps a path has been through. */
static bool
find_extent(PlannerInfo *root, Path *path, HsExtent *extent)
{
	while (IsA(path, ProjectionPath) || IsA(path, SortPath) || IsA(path, IncrementalSortPath) ||
		   is_gather(path))
		path = *input_of(path);
	if (path->parent == hs_top_relation(root))
		*extent = HS_THROUGH_JOINS;
	else if (list_member_ptr(root->upper_rels[UPPERREL_GROUP_AGG], path->parent))
		*extent = HS_THROUGH_GROUPING;
	else if (list_member_ptr(root->upper_rels[UPPERREL_DISTINCT], path->parent))
		*extent = HS_THROUGH_DISTINCT;
	else
		return false;
	return true;
}

/* What lies above a path may rely on its order, however the twin comes by it. */
static bool
find_order(PlannerInfo *root, Path *path, List **order)
{
	ListCell *cell;

	foreach(cell, path->pathkeys)
	{
		PathKey *key = lfirst(cell);
		EquivalenceMember *member =
			find_computable_ec_member(root, key->pk_eclass, path->pathtarget->exprs, NULL, false);

		if (member == NULL)
			return false;

		HsTerm *term = hs_make_term(member->em_expr, HS_FUNCTION_VALUE);

		term->order = hs_pathkey_operator(key, member->em_datatype);
		term->collation = key->pk_eclass->ec_collation;
		term->nulls_first = key->pk_nulls_first;
		*order = lappend(*order, term);
		if (!OidIsValid(term->order))
			return false;
	}
	return true;
}

static HsPlan *
translate_path(PlannerInfo *root, RelOptInfo *final_rel, Path *path, bool is_result)
{
	HsTranslation translation = {.joins = planning->joins};
	HsGoal goal = {.outputs = path->pathtarget->exprs,
				   .limited = IsA(path, LimitPath) && path->parent == final_rel,
				   .rows = path->rows};

	if (!find_extent(root, goal.limited ? *input_of(path) : path, &goal.extent))
		return NULL;
	if (is_result)
		goal.order = hs_clause_terms(root, root->parse->sortClause);
	else if (!find_order(root, path, &goal.order))
		return NULL;

	HsPlan *plan = hs_translate(&translation, root, &goal);

	/* With nothing to add to a subquery, leave it to that level's own node. */
	return plan && plan->root->kind != HS_OPERATION_PROJECT ? plan : NULL;
}

static void
wrap_highest(PlannerInfo *root, RelOptInfo *final_rel, Path **link)
{
	bool is_top = root->parent_root == NULL;
	bool is_result = is_top;
	bool partly_read = is_top ? planning->is_cursor : root->tuple_fraction > 0;

	for (; link != NULL && !IsA(*link, CustomPath); link = input_of(*link), is_result = false)
	{
		Path *path = *link;

		/* Stock can stop early where we cannot. */
		partly_read |= IsA(path, LimitPath) && ((LimitPath *) path)->limitCount;
		if (path->param_info || (partly_read && !blocks(path)) ||
			(hs_algorithm == HS_ALGORITHM_AUTO && path->total_cost < hs_min_cost))
			return;

		HsPlan *plan = translate_path(root, final_rel, path, is_result);

		/* A limit above our node would not reach the twin's sort, and make it a top-N one. */
		bool bounded =
			partly_read && !is_result && IsA(path, SortPath) && (!is_top || root->limit_tuples > 0);

		if (plan && !bounded)
		{
			*link = wrap(path, plan, final_rel);
			return;
		}
		if (is_gather(path))
			return;
		if (IsA(path, SortPath) ||
			(IsA(path, AggPath) && ((AggPath *) path)->aggstrategy != AGG_SORTED))
			partly_read = false;
	}
}

/* Is the level run once, and only read from? */
static bool
is_eligible(PlannerInfo *root)
{
	if (root->parse->commandType != CMD_SELECT && root->parse->commandType != CMD_INSERT)
		return false;
	for (PlannerInfo *level = root; level; level = level->parent_root)
		if (level->parse->hasRecursive || (level != root && level->plan_params))
			return false;
	return root->simple_rel_array_size > 0 && root->parse->setOperations == NULL;
}

static void
on_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
			   void *extra)
{
	ListCell *cell;

	if (next_upper_hook)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_FINAL && planning && planning->active && is_eligible(root))
		foreach(cell, output->pathlist)
			wrap_highest(root, output, (Path **) &lfirst(cell));
}

static void
on_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
			  JoinType type, JoinPathExtraData *extra)
{
	if (next_join_hook)
		next_join_hook(root, rel, outer, inner, type, extra);
	if (planning && planning->active)
		hs_consider_join(&planning->joins, root,
						 (HsJoinChoice){.rel = rel,
										.outer = outer,
										.inner = inner,
										.type = type,
										.restrictions = extra->restrictlist});
}

static PlannedStmt *
on_planning(Query *query, const char *text, int options, ParamListInfo params)
{
	Planning *outer = planning;
	Planning this = {.is_cursor = options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL)};
	PlannedStmt *result;

	this.active = hs_enabled && hs_mode != HS_MODE_OFF && !query->hasModifyingCTE &&
				  !hs_snapshots_can_expire() && hs_extension_is_created();
	planning = &this;
	PG_TRY();
	{
		result = (next_planner ? next_planner : standard_planner)(query, text, options, params);
	}
	PG_FINALLY();
	{
		planning = outer;
	}
	PG_END_TRY();
	return result;
}

void
hs_planner_init(void)
{
	next_planner = planner_hook;
	planner_hook = on_planning;
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = on_join_paths;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = on_upper_paths;
}
