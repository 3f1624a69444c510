/*
 * The best way to make each join by hashing, noted while stock searches for its own.
 */
#ifndef HS_PLANNER_JOINS_H
#define HS_PLANNER_JOINS_H

#include "nodes/pathnodes.h"
#include "utils/hsearch.h"

typedef struct HsJoinChoice
{
	RelOptInfo *rel;
	RelOptInfo *outer;
	RelOptInfo *inner;
	JoinType type;
	List *restrictions;
	Relids hidden; /* the inner sides of its semi joins, whose columns we do not keep */
	double cost;
} HsJoinChoice;

/* *choices is created on first use. */
extern void hs_consider_join(HTAB **choices, PlannerInfo *root, HsJoinChoice candidate);
extern const HsJoinChoice *hs_join_choice(HTAB *choices, RelOptInfo *rel);

/* Does the restriction decide what matches, as opposed to filtering the join's result? */
extern bool hs_is_join_condition(const HsJoinChoice *join, RestrictInfo *restriction);

/* Is it an equality between the two sides that the engine can hash? */
extern bool hs_is_join_key(const HsJoinChoice *join, RestrictInfo *restriction);

#endif
