/*
 * Stores a plan as a list, and reads it back.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "planner/operation.h"

/* One function lists the fields for both directions, so that the two cannot disagree. */
typedef struct Cursor
{
	List *items;
	int next; /* negative when writing */
} Cursor;

static void *
transfer_node(Cursor *cursor, void *node)
{
	if (cursor->next >= 0)
		return list_nth(cursor->items, cursor->next++);
	cursor->items = lappend(cursor->items, node);
	return node;
}

static int
transfer_int(Cursor *cursor, int value)
{
	return intVal(transfer_node(cursor, cursor->next < 0 ? makeInteger(value) : NULL));
}

static double
transfer_double(Cursor *cursor, double value)
{
	Const *constant = cursor->next >= 0 ? NULL
										: makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
													Float8GetDatum(value), false, true);

	return DatumGetFloat8(((Const *) transfer_node(cursor, constant))->constvalue);
}

#define NODE(field) ((field) = transfer_node(cursor, field))
#define INT(field) ((field) = transfer_int(cursor, (int) (field)))
#define DOUBLE(field) ((field) = transfer_double(cursor, field))

static void
transfer_terms(Cursor *cursor, List **terms)
{
	int count = transfer_int(cursor, list_length(*terms));

	for (int i = 0; i < count; i++)
	{
		if (cursor->next >= 0)
			*terms = lappend(*terms, palloc0(sizeof(HsTerm)));

		HsTerm *term = list_nth(*terms, i);

		NODE(term->expr);
		INT(term->function);
		INT(term->type);
		INT(term->order);
		INT(term->collation);
		INT(term->nulls_first);
		INT(term->shift);
	}
}

static void
transfer_operation(Cursor *cursor, HsOperation **link)
{
	check_stack_depth();
	if (!transfer_int(cursor, *link != NULL))
		return;
	if (cursor->next >= 0)
		*link = palloc0(sizeof(HsOperation));

	HsOperation *operation = *link;

	INT(operation->kind);
	INT(operation->table);
	DOUBLE(operation->rows);
	NODE(operation->conditions);
	NODE(operation->relations);
	NODE(operation->attnums);
	DOUBLE(operation->rows_per_page);
	DOUBLE(operation->unskipped_share);
	INT(operation->join_type);
	NODE(operation->equalities);
	NODE(operation->join_conditions);
	NODE(operation->offset);
	NODE(operation->limit);
	NODE(operation->source);
	INT(operation->shared);
	INT(operation->partition_keys);
	INT(operation->frame);
	NODE(operation->frame_start);
	NODE(operation->frame_end);
	transfer_terms(cursor, &operation->keys);
	transfer_terms(cursor, &operation->terms);
	transfer_terms(cursor, &operation->inner_terms);
	transfer_operation(cursor, &operation->input);
	transfer_operation(cursor, &operation->inner);
}

static void
transfer_plan(Cursor *cursor, HsPlan *plan)
{
	NODE(plan->outputs);
	NODE(plan->names);
	transfer_operation(cursor, &plan->root);
	for (int i = 0, count = transfer_int(cursor, list_length(plan->shared)); i < count; i++)
	{
		if (cursor->next >= 0)
			plan->shared = lappend(plan->shared, NULL);
		transfer_operation(cursor, (HsOperation **) &lfirst(list_nth_cell(plan->shared, i)));
	}
}

List *
hs_plan_to_list(const HsPlan *plan)
{
	Cursor cursor = {.next = -1};
	HsPlan copy = *plan;

	transfer_plan(&cursor, &copy);
	return cursor.items;
}

HsPlan *
hs_plan_from_list(List *list)
{
	Cursor cursor = {.items = list};
	HsPlan *plan = palloc0(sizeof(HsPlan));

	transfer_plan(&cursor, plan);
	return plan;
}
