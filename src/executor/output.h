/*
 * A table's rows, as slots.
 */
#ifndef HS_EXECUTOR_OUTPUT_H
#define HS_EXECUTOR_OUTPUT_H

#include "executor/attempt.h"

typedef struct HsOutput
{
	const HsTable *table;
	const HsPlace *places;
	int64 segment; /* with `row`, the last returned */
	int64 row;

	/* Some rows of that segment as datums, column by column. */
	const HsSegment *converted;
	int64 first;
	Datum *values;
	bool *nulls;
} HsOutput;

/* Starts before the first row. */
extern void hs_output_begin(HsOutput *output, const HsTable *table, const HsPlace *places);

/* The current row, in the node's result slot. */
extern TupleTableSlot *hs_output_row(HsOutput *output, PlanState *node);

/* Returns false at either end. */
static inline bool
hs_output_advance(HsOutput *output, bool forward)
{
	const HsTable *table = output->table;

	if (forward)
	{
		if (output->segment < table->nsegments &&
			++output->row == table->segments[output->segment].rows)
		{
			output->segment++;
			output->row = 0;
		}
		return output->segment < table->nsegments;
	}
	if (output->row <= 0 && output->segment > 0)
		output->row = table->segments[--output->segment].rows;
	output->row = Max(output->row - 1, -1);
	return output->row >= 0;
}

#endif
