/*
 * Rows that PostgreSQL makes, as columns.
 */
#ifndef HS_EXECUTOR_ROWS_H
#define HS_EXECUTOR_ROWS_H

#include "executor/pipeline.h"

/* The rows of a function or a VALUES list. */
extern HsPipeline *hs_lower_rows(HsAttempt *attempt, const HsOperation *operation);

/* Gives a materialised pipeline a column, from what hs_store_datum() made for each row. */
extern HsValue hs_add_stored_column(HsPipeline *pipeline, HsFormat format, const char **values);

#endif
