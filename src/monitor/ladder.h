/*
 * Training on synthetic data, so that users' queries need not pay for it.
 */
#ifndef HS_MONITOR_LADDER_H
#define HS_MONITOR_LADDER_H

/* Called before each rung, counting from 1; false ends the climb. */
typedef bool (*HsRungCallback)(int rung, int rungs, int64 rows);

/* Times each operator on each algorithm at ITL sizes. Leaves nothing behind in the database. */
extern void hs_ladder_climb(int64 max_rows, HsRungCallback before_rung);

#endif
