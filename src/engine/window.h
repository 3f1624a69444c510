/*
 * What window functions need of sorted rows, and a stage cannot do a row at a time.
 */
#ifndef HS_ENGINE_WINDOW_H
#define HS_ENGINE_WINDOW_H

#include "engine/table.h"

/* For each row, about the run of neighbours that have the same keys. */
typedef struct HsRuns
{
	uint32_t *first;
	uint32_t *end;    /* one past the last */
	uint32_t *number; /* of runs before it */
} HsRuns;

/* A key's `output` is its column. The arrays are in the leader's results. */
extern HsRuns hs_find_runs(HsRun *run, const HsSegment *rows, const HsKey *keys, int nkeys);

/*
 * The aggregate's result columns, over rows start to end - 1 for each row. Neither bound may fall
 * from one row to the next. Its `arg` and `high` are columns.
 */
extern void hs_aggregate_frames(HsRun *run, const HsSegment *rows, const HsAggregate *aggregate,
								const HsColumn *start, const HsColumn *end, HsColumn *results);

#endif
