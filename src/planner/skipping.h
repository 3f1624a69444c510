/*
 * How much of a cached table a scan will read.
 */
#ifndef HS_PLANNER_SKIPPING_H
#define HS_PLANNER_SKIPPING_H

#include "nodes/pathnodes.h"

/* From 0 to 1. Only the model's estimates depend on it. */
extern double hs_unskipped_share(PlannerInfo *root, RelOptInfo *rel);

#endif
