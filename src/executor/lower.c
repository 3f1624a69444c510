/*
 * Lowers a tree of operations, and the simple ones among them: conditions, projections and sorts.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "miscadmin.h"

#include "executor/lower.h"

static void
apply_conditions(HsPipeline *pipeline, List *conditions, List *needed)
{
	ListCell *cell;

	foreach(cell, conditions)
	{
		if (hs_code(pipeline)->is_empty)
			break;
		hs_pipeline_retain(
			pipeline, hs_add_vars(needed, list_copy_tail(conditions, foreach_current_index(cell))));

		HsNode condition = hs_word(*hs_pipeline_compile(pipeline, list_make1(lfirst(cell))));

		hs_keep(hs_code(pipeline), condition);
	}
}

static void
lower_projection(HsPipeline *pipeline, HsOperation *projection, List *needed)
{
	List *columns = NIL;
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, needed)
		if (lfirst_node(Var, cell)->varno == projection->table)
		{
			columns = lappend(columns, lfirst(cell));
			exprs = lappend(exprs, ((HsTerm *) list_nth(projection->terms,
														lfirst_node(Var, cell)->varattno - 1))
									   ->expr);
		}

	HsValue *values = hs_pipeline_compile(pipeline, exprs);

	foreach(cell, columns)
		hs_bind(&pipeline->compiler, lfirst(cell), values[foreach_current_index(cell)]);
}

HsComparison
hs_term_comparison(const HsTerm *term, HsValue value)
{
	HsComparison comparison = hs_classify_operator(term->order, term->collation);

	if (comparison.left == NUMERICOID && value.format.class != HS_CLASS_DECIMAL)
		comparison.native_equality = comparison.native_order = false;
	if (comparison.left == INTERVALOID && value.format.class == HS_CLASS_DURATION)
		comparison.native_equality = comparison.native_order = true;
	return comparison;
}

/* An unusual count is left to the twin, which knows what to say of it. */
static int64
evaluate_count(HsAttempt *attempt, Expr *expr, int64 least, int64 absent)
{
	bool is_null = true;
	int64 count = expr ? DatumGetInt64(hs_evaluate(attempt->context, expr, &is_null)) : 0;

	if (!is_null && count < least)
		hs_raise(attempt->run, HS_FAULT_UNSUPPORTED);
	return is_null ? absent : Min(count, PG_INT64_MAX / 4);
}

static void
add_sort_key(HsBuilder *code, HsNode node, HsKind kind, bool descending, bool nulls_first)
{
	if (code->stage->nkeys == HS_MAX_KEYS)
		hs_raise(code->run, HS_FAULT_LIMIT);
	code->stage->keys[code->stage->nkeys++] =
		(HsKey){(int16) hs_add_output(code, node), kind, descending, nulls_first};
}

void
hs_lower_sort(HsPipeline *pipeline, HsOperation *sort, List *needed)
{
	int64 offset = evaluate_count(pipeline->attempt, sort->offset, 0, 0);
	int64 limit = evaluate_count(pipeline->attempt, sort->limit, 1, -1);
	List *keys = hs_pipeline_define(pipeline, hs_term_expressions(sort->keys));
	HsComparison *comparisons = palloc(list_length(keys) * sizeof(HsComparison));
	HsBuilder *code = hs_code(pipeline);
	ListCell *cell;

	foreach(cell, keys)
	{
		int k = foreach_current_index(cell);
		HsRanking ranking = {.bound = k == 0 && limit > 0 ? offset + limit : 0};

		hs_pipeline_retain(pipeline, hs_add_vars(needed, keys));
		comparisons[k] =
			hs_term_comparison(list_nth(sort->keys, k), hs_pipeline_value(pipeline, lfirst(cell)));
		if (comparisons[k].native_order)
			continue;
		lfirst(cell) = hs_rank(pipeline, lfirst(cell), list_nth(sort->keys, k), &ranking);
		comparisons[k] = (HsComparison){.relation = HS_LESS, .kind = HS_WORD};
	}

	foreach(cell, keys)
	{
		int k = foreach_current_index(cell);
		HsNode nodes[2];
		int count = hs_key_nodes(code, hs_pipeline_value(pipeline, lfirst(cell)), nodes);

		for (int i = 0; i < count; i++)
			add_sort_key(code, nodes[i], comparisons[k].kind, comparisons[k].relation == HS_GREATER,
						 ((HsTerm *) list_nth(sort->keys, k))->nulls_first);
	}
	if (keys == NIL)
		add_sort_key(code, hs_emit_word(code, 0), HS_WORD, false, false);
	else if (limit > 0)
		hs_add_step(code,
					(HsInstruction){.op = HS_OP_KEEP_TOP,
									HS_ARGS(code->stage->outputs[code->stage->keys[0].output])});
	code->stage->sink = HS_SINK_SORT;
	code->stage->offset = offset;
	code->stage->limit = limit;
	hs_pipeline_retain(pipeline, needed);
	hs_pipeline_materialise(pipeline);
}

/* The filters that hold for the input of an aggregate, sort or projection. */
static List *
filters_for_input(const HsOperation *operation, List *filters)
{
	List *defined = operation->kind == HS_OPERATION_PROJECT ? operation->terms : operation->keys;
	List *moved = NIL;
	ListCell *cell;

	if (operation->kind == HS_OPERATION_SORT)
		return operation->limit || operation->offset ? NIL : filters;
	foreach(cell, filters)
	{
		HsKeyFilter *filter = lfirst(cell);

		if (filter->var->varno != operation->table || filter->var->varattno > list_length(defined))
			continue;

		Expr *expr = ((HsTerm *) list_nth(defined, filter->var->varattno - 1))->expr;

		if (IsA(expr, Var))
			moved = lappend(moved, hs_move_filter(filter, (Var *) expr,
												  operation->kind == HS_OPERATION_AGGREGATE));
	}
	return moved;
}

HsPipeline *
hs_lower(HsAttempt *attempt, HsOperation *operation, List *needed, List *filters)
{
	List *produced = hs_add_vars(needed, operation->conditions);
	HsPipeline *pipeline;
	ListCell *cell;

	check_stack_depth();
	if (operation->kind == HS_OPERATION_SCAN)
	{
		pipeline = hs_pipeline_from_scan(attempt, attempt->outline->scans[operation->table],
										 operation->stage);
		apply_conditions(pipeline, operation->conditions, needed);
		foreach(cell, filters)
		{
			HsKeyFilter *filter = lfirst(cell);

			if (filter->var->varno == operation->table && filter->is_worthwhile)
				hs_apply_key_filter(pipeline, filter);
		}
		hs_pipeline_retain(pipeline, needed);
		return pipeline;
	}

	if (operation->kind == HS_OPERATION_JOIN)
		pipeline = hs_lower_join(attempt, operation, produced, filters);
	else
	{
		pipeline = hs_lower(attempt, operation->input,
							hs_add_vars(produced, hs_operation_expressions(operation)),
							filters_for_input(operation, filters));
		pipeline->stage = operation->stage;
		if (operation->kind == HS_OPERATION_AGGREGATE)
			hs_lower_aggregate(pipeline, operation, produced);
		else if (operation->kind == HS_OPERATION_SORT)
			hs_lower_sort(pipeline, operation, produced);
		else
			lower_projection(pipeline, operation, produced);
	}
	apply_conditions(pipeline, operation->conditions, needed);
	hs_pipeline_retain(pipeline, needed);
	return pipeline;
}

void
hs_lower_plan(HsAttempt *attempt)
{
	const HsPlan *plan = attempt->outline->plan;
	HsPipeline *pipeline = hs_lower(attempt, plan->root, hs_add_vars(NIL, plan->outputs), NIL);
	List *outputs = hs_pipeline_define(pipeline, plan->outputs);
	ListCell *cell;

	hs_pipeline_retain(pipeline, outputs);
	hs_pipeline_materialise(pipeline);
	attempt->table = pipeline->table;
	attempt->outputs = palloc(list_length(outputs) * sizeof(HsPlace));
	foreach(cell, outputs)
		attempt->outputs[foreach_current_index(cell)] =
			hs_pipeline_place(pipeline, hs_pipeline_value(pipeline, lfirst(cell)));
}
