/*
 * Evaluating an expression with PostgreSQL's own functions, on the leader, to make a column.
 */
#ifndef HS_EXECUTOR_BORROW_H
#define HS_EXECUTOR_BORROW_H

#include "executor/attempt.h"

typedef struct HsBorrowed
{
	HsAttempt *attempt;
	ExprState *expression;
	TupleTableSlot *arguments;
	const HsPlace *places; /* of each argument */
	HsFormat *format;      /* of the result; it outlives the attempt's run, and only widens */
	int position;          /* of the result's first column, in a borrowing source */
} HsBorrowed;

extern HsBorrowed *hs_borrow(HsAttempt *attempt, Expr *expr, List *vars, const HsPlace *places);

/* The result's columns for each segment. */
extern HsColumn **hs_borrow_for_table(HsBorrowed *borrowed, const HsTable *table, HsArena *arena);

/* The source's segments with the columns of each HsBorrowed filled in. */
extern HsSource *hs_borrowing_source(HsSource *source, List *borrowed);

/* A value as a datum, allocated in the current context if need be. */
static inline Datum
hs_place_datum(const HsPlace *place, const HsSegment *segment, int64 row, bool *is_null)
{
	const HsColumn *parts[HS_PARTS];

	for (int part = 0; part < HS_PARTS; part++)
		parts[part] = &segment->columns[place->columns[part]];
	*is_null = hs_column_is_null(parts[HS_PART_WORD], row);
	return *is_null ? 0 : hs_load_datum(place->format, parts, row);
}

#endif
