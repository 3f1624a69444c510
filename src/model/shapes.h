/*
 * What has been seen of each shape: a bounded table of recent times, at a few sizes each.
 */
#ifndef HS_MODEL_SHAPES_H
#define HS_MODEL_SHAPES_H

#include "model/curve.h"

#define HS_MAX_SHAPES 4096
#define HS_MAX_ANCHORS 6
#define HS_ANCHOR_TIMES 5

/* Every decision is between two sides: twin or stages for a node, cpu or cuda for a stage. */
typedef enum HsSide
{
	HS_INCUMBENT,  /* the twin; cpu */
	HS_CHALLENGER, /* the stages; cuda: the side that can give up, and that has a cache to fill */
	HS_SIDES
} HsSide;

/* One side's latest times at about one size. */
typedef struct HsAnchor
{
	HsPoint point;             /* work is 0 in an unused anchor */
	float ms[HS_ANCHOR_TIMES]; /* newest first, as at `point` and without load */
	float median_ms;
	float passed_over; /* decisions since it was last chosen or run */
	float debt;        /* how many of those pay for its last exploration */
	uint16_t count;    /* of ms */
	bool is_fresh;     /* no decision has seen its newest time */
	uint8_t trials;    /* times chosen against the estimates */
	int64_t used_at;
} HsAnchor;

typedef struct HsShape
{
	uint64_t key; /* 0 in an unused entry */
	int64_t used_at;
	int setbacks;      /* give-ups in a row */
	int avoided_for;   /* decisions yet to be denied to the challenger ... */
	float avoid_work;  /* ... from this much work up */
	int futile_fills;  /* runs in a row that were to fill a cache, and did not */
	float fill_moved;  /* the bytes to move before the last of them */
	float fill_regret; /* runs' worth of time lost since, for want of that cache */
	HsAnchor anchors[HS_SIDES][HS_MAX_ANCHORS];
} HsShape;

typedef struct HsShapes
{
	int64_t clock;
	HsShape entries[HS_MAX_SHAPES];
} HsShapes;

extern const HsShape *hs_shape_find(const HsShapes *shapes, uint64_t key);

/* Finds or makes an entry, in place of one that has long gone unused. */
extern HsShape *hs_shape_claim(HsShapes *shapes, uint64_t key);

/* The measured anchor nearest to a point, or NULL; `is_close` says whether it stands for it. */
extern const HsAnchor *hs_anchor_nearest(const HsShape *shape, HsSide side, HsPoint point,
										 bool *is_close);

/* Finds or makes the anchor that stands for a point. */
extern HsAnchor *hs_anchor_claim(HsShape *shape, HsSide side, HsPoint point);
extern void hs_anchor_add(HsAnchor *anchor, double ms);
extern double hs_anchor_best_ms(const HsAnchor *anchor);

#endif
