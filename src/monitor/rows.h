/*
 * Builds the rows that the SQL functions return, a column at a time.
 */
#ifndef HS_MONITOR_ROWS_H
#define HS_MONITOR_ROWS_H

#include <math.h>

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "monitor/shared.h"

#define HS_MAX_ROW_COLUMNS 32

typedef struct HsRow
{
	int count;
	Datum values[HS_MAX_ROW_COLUMNS];
	bool nulls[HS_MAX_ROW_COLUMNS];
} HsRow;

static inline void
hs_row_add(HsRow *row, Datum value, bool is_null)
{
	row->values[row->count] = value;
	row->nulls[row->count++] = is_null;
}

static inline void
hs_row_int(HsRow *row, int64 value)
{
	hs_row_add(row, Int64GetDatum(value), false);
}

/* NaN becomes NULL. */
static inline void
hs_row_float(HsRow *row, double value)
{
	hs_row_add(row, Float8GetDatum(value), isnan(value));
}

static inline void
hs_row_text(HsRow *row, const char *value)
{
	hs_row_add(row, value ? CStringGetTextDatum(value) : (Datum) 0, value == NULL);
}

static inline void
hs_rows_begin(FunctionCallInfo fcinfo)
{
	hs_require_preload();
	InitMaterializedSRF(fcinfo, 0);
}

/* Later releases add columns at the end, which a function declared by an earlier one leaves out. */
static inline void
hs_rows_put(FunctionCallInfo fcinfo, HsRow *row)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	if (result->setDesc->natts > row->count)
		elog(ERROR, "the extension is newer than its library");
	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
	row->count = 0;
}

#endif
