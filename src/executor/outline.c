/*
 * Opens a plan's tables, and describes its stages to the model.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"

#include "executor/outline.h"

/* Rough nanoseconds on one thread. The model corrects them, shape by shape. */
#define VALUE_COST 0.4
#define OPERATOR_COST 0.5
#define FUNCTION_COST 10.0
#define PROBE_COST 2.0
#define BUILD_COST 8.0
#define GROUP_COST 30.0
#define SORT_COST 25.0
#define OUTPUT_COST 15.0

bool
hs_has_var(List *vars, const Var *var)
{
	ListCell *cell;

	foreach(cell, vars)
		if (lfirst_node(Var, cell)->varno == var->varno &&
			lfirst_node(Var, cell)->varattno == var->varattno)
			return true;
	return false;
}

static bool
collect_vars(Node *node, void *context)
{
	List **vars = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, collect_vars, vars);
	if (!hs_has_var(*vars, (Var *) node))
		*vars = lappend(*vars, node);
	return false;
}

List *
hs_add_vars(List *vars, void *expr)
{
	vars = list_copy(vars);
	collect_vars(expr, &vars);
	return vars;
}

List *
hs_operation_expressions(const HsOperation *operation)
{
	return list_make4(operation->equalities, operation->join_conditions,
					  hs_term_expressions(operation->keys), hs_term_expressions(operation->terms));
}

static void
collect_plan_vars(const HsOperation *operation, List **vars)
{
	check_stack_depth();
	if (operation == NULL)
		return;
	collect_vars((Node *) list_make2(operation->conditions, hs_operation_expressions(operation)),
				 vars);
	collect_plan_vars(operation->input, vars);
	collect_plan_vars(operation->inner, vars);
}

/* The twin reads the same tables, so they are locked, and the user's rights have been checked. */
static HsScanInput *
open_scan(const HsOperation *operation, List *vars, Snapshot snapshot)
{
	HsScanInput *input = palloc0(sizeof(HsScanInput));
	HsScan *scan = &input->scan;
	ListCell *cell;

	foreach(cell, vars)
		if (lfirst_node(Var, cell)->varno == operation->table)
			input->vars = lappend(input->vars, lfirst(cell));
	*scan = (HsScan){
		.snapshot = snapshot, .ncolumns = list_length(input->vars), .max_pages = PG_INT64_MAX};
	scan->tables = palloc(list_length(operation->relations) * sizeof(HsScanTable));
	scan->formats = palloc(scan->ncolumns * sizeof(HsFormat));
	foreach(cell, input->vars)
		scan->formats[foreach_current_index(cell)] =
			hs_format_guess(exprType(lfirst(cell)), exprTypmod(lfirst(cell)));

	for (; scan->ntables < list_length(operation->relations); scan->ntables++)
	{
		HsScanTable *table = &scan->tables[scan->ntables];
		List *attnums = list_nth(operation->attnums, scan->ntables);

		table->relation =
			table_open(list_nth_oid(operation->relations, scan->ntables), AccessShareLock);
		table->nblocks = RelationGetNumberOfBlocks(table->relation);
		table->attnums = palloc(scan->ncolumns * sizeof(AttrNumber));
		foreach(cell, input->vars)
		{
			AttrNumber attnum = lfirst_node(Var, cell)->varattno;

			table->attnums[foreach_current_index(cell)] =
				(AttrNumber) (attnums ? list_nth_int(attnums, attnum - 1) : attnum);
		}
		input->rows += table->nblocks * operation->rows_per_page;
	}
	hs_scan_open(scan);
	return input;
}

typedef struct Summary
{
	uint64 shape;
	double cost; /* a row */
} Summary;

static bool
summarise(Node *node, void *context)
{
	Summary *summary = context;
	uint64 identity = 0;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
	{
		identity = (uint64) ((Var *) node)->varno << 16 | ((Var *) node)->varattno;
		summary->cost += VALUE_COST;
	}
	else if (IsA(node, OpExpr))
	{
		identity = ((OpExpr *) node)->opno;
		summary->cost += OPERATOR_COST;
	}
	else if (IsA(node, FuncExpr))
	{
		identity = ((FuncExpr *) node)->funcid;
		summary->cost += FUNCTION_COST;
	}
	if (!IsA(node, Const) && !IsA(node, Param))
		summary->shape = hash_combine64(summary->shape, identity * 1000 + nodeTag(node));
	return expression_tree_walker(node, summarise, summary);
}

static void
add_work(HsWorkload *stage, void *exprs, double rows)
{
	Summary summary = {stage->shape, 0};

	summarise(exprs, &summary);
	stage->shape = summary.shape;
	stage->work += rows * summary.cost;
}

typedef struct Outliner
{
	HsOutline *outline;
	List *vars;
	Snapshot snapshot;
} Outliner;

static int
add_stage(HsOutline *outline, double rows)
{
	outline->workload.stages[outline->workload.nstages] =
		(HsWorkload){.rows = rows, .bytes = rows * 2 * sizeof(HsWord)};
	return outline->workload.nstages++;
}

static void
outline_scan(Outliner *outliner, HsOperation *operation)
{
	HsOutline *outline = outliner->outline;
	HsScanInput *input = outline->scans[operation->table] =
		open_scan(operation, outliner->vars, outliner->snapshot);
	HsWorkload *stage =
		&outline->workload.stages[operation->stage = add_stage(outline, input->rows)];
	HsScanBytes bytes = input->scan.bytes;

	stage->shape =
		hash_combine64(MyDatabaseId, operation->relations ? linitial_oid(operation->relations) : 0);
	stage->bytes = input->rows * input->scan.ncolumns * sizeof(HsWord);
	stage->bytes_to_move[HS_CPU] = bytes.heap;
	stage->bytes_to_move[HS_CUDA] =
		bytes.heap + bytes.heap_share * stage->bytes / 2 + bytes.off_device;
	stage->work = input->rows * VALUE_COST * (1 + input->scan.ncolumns);
	add_work(stage, operation->conditions, input->rows);
}

/* Returns whether the operation's stage has come to its sink. */
static bool
outline_operation(Outliner *outliner, HsOperation *operation)
{
	HsOutline *outline = outliner->outline;
	HsOperation *input = operation->input;
	bool ended = false;

	check_stack_depth();
	if (operation->inner)
		outline_operation(outliner, operation->inner);
	if (operation->kind == HS_OPERATION_SCAN)
		outline_scan(outliner, operation);
	else
	{
		ended = outline_operation(outliner, input);
		operation->stage = ended && operation->kind != HS_OPERATION_PROJECT
							   ? add_stage(outline, input->rows)
							   : input->stage;

		HsWorkload *stage = &outline->workload.stages[operation->stage];
		HsOperator operator= HS_SELECTION;

		stage->shape =
			hash_combine64(stage->shape, operation->kind * 16 + operation->join_type * 2 +
											 (operation->limit != NULL));
		add_work(stage, hs_operation_expressions(operation), input->rows);
		add_work(stage, operation->conditions, operation->rows);
		if (operation->kind == HS_OPERATION_JOIN)
		{
			double held = operation->inner->rows;

			operator= HS_JOIN;
			stage->rows += held;
			stage->bytes += held * 2 * sizeof(HsWord);
			stage->work +=
				PROBE_COST * (input->rows * (operation->equalities ? 1 : held) + operation->rows) +
				BUILD_COST * held;
			ended = false;
		}
		else if (operation->kind != HS_OPERATION_PROJECT)
		{
			operator= operation->kind == HS_OPERATION_SORT ? HS_SORT : HS_AGGREGATE;
			stage->work += input->rows * list_length(operation->keys) +
						   operation->rows * (operator== HS_SORT ? SORT_COST : GROUP_COST);
			ended = true;
		}
		stage->operator= Max(stage->operator, operator);
	}
	outline->steps[operation->stage] = lappend(outline->steps[operation->stage], operation);
	return ended;
}

static int
count_operations(const HsOperation *operation)
{
	check_stack_depth();
	return operation ? 1 + count_operations(operation->input) + count_operations(operation->inner)
					 : 0;
}

/* The same query is other work when stock plans it otherwise. */
static uint64
twin_shape(const Plan *plan)
{
	check_stack_depth();
	return plan ? hash_combine64(hash_combine64(nodeTag(plan), twin_shape(plan->lefttree)),
								 twin_shape(plan->righttree))
				: 0;
}

HsOutline *
hs_outline_open(CustomScan *node, EState *estate)
{
	HsOutline *outline = palloc0(sizeof(HsOutline));
	HsPlan *plan = outline->plan = hs_plan_from_list(node->custom_private);
	HsNodeWorkload *workload = &outline->workload;
	Outliner outliner = {outline, hs_add_vars(NIL, plan->outputs), estate->es_snapshot};
	const Plan *twin = linitial(node->custom_plans);

	outline->scans = palloc0((list_length(plan->names) + 1) * sizeof(HsScanInput *));
	outline->steps = palloc0(count_operations(plan->root) * sizeof(List *));
	workload->stages = palloc(count_operations(plan->root) * sizeof(HsWorkload));
	workload->query_id = estate->es_plannedstmt->queryId;
	collect_plan_vars(plan->root, &outliner.vars);
	outline_operation(&outliner, plan->root);
	add_work(&workload->stages[plan->root->stage], plan->outputs, plan->root->rows);
	workload->stages[plan->root->stage].work +=
		plan->root->rows * OUTPUT_COST * (1 + list_length(plan->outputs));

	workload->twin = (HsWorkload){.shape = twin_shape(twin), .work = twin->total_cost};
	for (int i = 0; i < workload->nstages; i++)
	{
		HsWorkload *stage = &workload->stages[i];
		const HsOperation *first = linitial(outline->steps[i]);

		workload->twin.operator= Max(workload->twin.operator, stage->operator);
		workload->twin.shape = hash_combine64(workload->twin.shape, stage->shape);
		if (first->kind != HS_OPERATION_SCAN)
			stage->bytes_to_move[HS_CUDA] = stage->bytes;
		else
		{
			workload->twin.rows += outline->scans[first->table]->rows;
			workload->twin.bytes += stage->bytes;
		}
	}
	return outline;
}

void
hs_outline_close(HsOutline *outline)
{
	for (int table = 1; table <= list_length(outline->plan->names); table++)
		for (int i = 0; outline->scans[table] && i < outline->scans[table]->scan.ntables; i++)
			table_close(outline->scans[table]->scan.tables[i].relation, NoLock);
}
