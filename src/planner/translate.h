/*
 * From a planned query level to operations.
 */
#ifndef HS_PLANNER_TRANSLATE_H
#define HS_PLANNER_TRANSLATE_H

#include "nodes/pathnodes.h"
#include "utils/hsearch.h"

#include "planner/operation.h"

/* How far through a query level's steps to go. */
typedef enum HsExtent
{
	HS_THROUGH_JOINS,
	HS_THROUGH_GROUPING,
	HS_THROUGH_DISTINCT
} HsExtent;

/* Its expressions are the planner's. */
typedef struct HsGoal
{
	HsExtent extent;
	List *outputs;
	List *order; /* HsTerms */
	bool limited;
	double rows;
} HsGoal;

typedef struct HsTranslation
{
	HTAB *joins;
	List *names;

	/* The first reason to decline, if any. What was made is then incomplete. */
	const char *obstacle;
} HsTranslation;

/* One query level's part in a translation. */
typedef struct HsLevel
{
	HsTranslation *translation;
	PlannerInfo *root;
	int *tables; /* for each range table index */
} HsLevel;

/* Returns NULL, with translation->obstacle set, if it cannot be done. */
extern HsPlan *hs_translate(HsTranslation *translation, PlannerInfo *root, const HsGoal *goal);

/* The terms for a level's sort, group or distinct clauses. */
extern List *hs_clause_terms(PlannerInfo *root, List *clauses);

/* The rest is shared by the files that translate. */

extern void *hs_decline(HsTranslation *translation, const char *obstacle); /* returns NULL */
extern int hs_add_table(HsTranslation *translation, Alias *names);

/* A copy with our Vars for the planner's. */
extern void *hs_translate_expression(HsLevel *level, void *expr);

extern HsOperation *hs_translate_relation(HsLevel *level, RelOptInfo *rel);
extern HsOperation *hs_translate_subquery(HsTranslation *translation, PlannerInfo *root,
										  Alias *names);

/*
 * Groups the input by the keys. Rewrites *above, whose Vars are ours but which may hold aggregate
 * calls, in terms of the result.
 */
extern HsOperation *hs_translate_grouping(HsTranslation *translation, HsOperation *input,
										  List *keys, double groups, List **above);

#endif
