/*
 * Join tables: finding the rows of a held input that match a batch.
 */
#ifndef HS_ENGINE_JOIN_H
#define HS_ENGINE_JOIN_H

#include "engine/vector.h"

typedef struct HsJoinTable HsJoinTable;

/* One batch's way through a table. */
typedef struct HsJoinCursor
{
	const HsJoinTable *table;
	const HsWord *keys[HS_MAX_JOIN_KEYS];
	int ncandidates;
	int next_candidate;
	HsLane lanes[HS_BATCH + HS_LANE_SLACK];
	uint32_t links[HS_BATCH]; /* where each candidate is in its chain, or among its positions */
	uint32_t ends[HS_BATCH];
	uint8_t matched[HS_BATCH];
} HsJoinCursor;

extern HsJoinTable *hs_join_build(HsRun *run, const HsJoin *join, const HsSegment *input,
								  int64_t source_morsels);

/* Looks a batch up, and clears `matched`. */
extern void hs_join_start(HsJoinCursor *cursor, const HsJoinTable *table, HsVector *registers,
						  int count);

/*
 * Gives up to a batch of pairs with equal keys, in the order of their lanes. A semi or anti join
 * gets none for a lane once it is `matched`, and with no further condition, one at most.
 */
extern int hs_join_next(HsJoinCursor *cursor, HsLane *lanes, HsWord *rows);

static inline bool
hs_join_is_done(const HsJoinCursor *cursor)
{
	return cursor->next_candidate == cursor->ncandidates;
}

#endif
