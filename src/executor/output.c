/*
 * Rows are converted a few at a time and column by column, so that returning one is only a copy.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "engine/encode.h"
#include "executor/borrow.h"
#include "executor/output.h"

#define CONVERTED_ROWS 64

void
hs_output_begin(HsOutput *output, const HsTable *table, const HsPlace *places)
{
	*output = (HsOutput){.table = table, .places = places, .row = -1};
}

static void
convert_column(const HsPlace *place, const HsSegment *segment, int64 first, int count,
			   Datum *values, bool *nulls)
{
	const HsColumn *column = &segment->columns[place->columns[HS_PART_WORD]];
	HsClass class = place->format.class;

	if ((class == HS_CLASS_INTEGER || class == HS_CLASS_VARLENA) && column->nulls == NULL &&
		column->dictionary == NULL)
	{
		hs_widen_codes(column, column->base, first, count, (HsWord *) values);
		memset(nulls, false, count);
	}
	else
		for (int i = 0; i < count; i++)
			values[i] = hs_place_datum(place, segment, first + i, &nulls[i]);

	/* After a sort or a join, strings are all over memory. */
	for (int i = 0; class == HS_CLASS_VARLENA && i < count; i++)
		__builtin_prefetch(DatumGetPointer(values[i]));
}

static pg_noinline void
convert(HsOutput *output, ExprContext *context, int ncolumns)
{
	ResetExprContext(context);

	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

	output->converted = &output->table->segments[output->segment];
	output->first = output->row - output->row % CONVERTED_ROWS;
	output->values = palloc(sizeof(Datum) * ncolumns * CONVERTED_ROWS);
	output->nulls = palloc(sizeof(bool) * ncolumns * CONVERTED_ROWS);
	for (size_t c = 0; c < (size_t) ncolumns; c++)
		convert_column(&output->places[c], output->converted, output->first,
					   (int) Min(CONVERTED_ROWS, output->converted->rows - output->first),
					   &output->values[c * CONVERTED_ROWS], &output->nulls[c * CONVERTED_ROWS]);
	MemoryContextSwitchTo(caller);
}

TupleTableSlot *
hs_output_row(HsOutput *output, PlanState *node)
{
	TupleTableSlot *slot = ExecClearTuple(node->ps_ResultTupleSlot);
	int ncolumns = slot->tts_tupleDescriptor->natts;

	if (output->converted != &output->table->segments[output->segment] ||
		(uint64) (output->row - output->first) >= CONVERTED_ROWS)
		convert(output, node->ps_ExprContext, ncolumns);
	for (int64 c = 0, at = output->row - output->first; c < ncolumns; c++, at += CONVERTED_ROWS)
	{
		slot->tts_values[c] = output->values[at];
		slot->tts_isnull[c] = output->nulls[at];
	}
	return ExecStoreVirtualTuple(slot);
}
