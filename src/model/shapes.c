/*
 * What has been seen of each shape.
 *
 * An anchor holds times, not a factor over the fitted curve, so that a refit cannot disturb the
 * estimate of a query that repeats; the curve only carries the anchor over to nearby sizes. Its
 * median ignores two outliers and follows a lasting change at the third run.
 */
#include <math.h>
#include <string.h>

#include <gsl/gsl_statistics_float.h>

#include "model/shapes.h"

#define WAYS 8
#define CLOSE 1.8 /* an anchor stands for the points within this factor */

static int
first_way(uint64_t key)
{
	return (int) ((key * 0x9e3779b97f4a7c15) >> 40) % (HS_MAX_SHAPES / WAYS) * WAYS;
}

const HsShape *
hs_shape_find(const HsShapes *shapes, uint64_t key)
{
	const HsShape *ways = &shapes->entries[first_way(key)];

	for (int i = 0; i < WAYS; i++)
		if (ways[i].key == key)
			return &ways[i];
	return NULL;
}

HsShape *
hs_shape_claim(HsShapes *shapes, uint64_t key)
{
	HsShape *shape = (HsShape *) hs_shape_find(shapes, key);

	if (shape == NULL)
	{
		HsShape *ways = shape = &shapes->entries[first_way(key)];

		for (int i = 1; i < WAYS; i++)
			if (ways[i].used_at < shape->used_at)
				shape = &ways[i];
		*shape = (HsShape){.key = key};
	}
	shape->used_at = ++shapes->clock;
	return shape;
}

static float
factor_between(float a, float b)
{
	return a > b ? a / b : b / a;
}

/* Size and coldness both count. Moving a byte costs about a unit of a stage's work. */
static float
distance(HsPoint a, HsPoint b)
{
	return factor_between(a.work, b.work) *
		   factor_between(1 + a.moved / a.work, 1 + b.moved / b.work);
}

static const HsAnchor *
find_nearest(const HsAnchor *anchors, HsPoint point, int least_count, bool *is_close)
{
	const HsAnchor *nearest = NULL;
	float least = INFINITY;

	for (const HsAnchor *anchor = anchors; anchor < anchors + HS_MAX_ANCHORS; anchor++)
	{
		if (anchor->point.work == 0 || anchor->count < least_count)
			continue;

		float apart = distance(anchor->point, point);

		if (apart < least)
		{
			least = apart;
			nearest = anchor;
		}
	}
	*is_close = least <= CLOSE;
	return nearest;
}

const HsAnchor *
hs_anchor_nearest(const HsShape *shape, HsSide side, HsPoint point, bool *is_close)
{
	*is_close = false;
	return shape ? find_nearest(shape->anchors[side], point, 1, is_close) : NULL;
}

HsAnchor *
hs_anchor_claim(HsShape *shape, HsSide side, HsPoint point)
{
	HsAnchor *anchors = shape->anchors[side];
	bool is_close;
	HsAnchor *anchor = (HsAnchor *) find_nearest(anchors, point, 1, &is_close);

	if (!is_close)
		anchor = (HsAnchor *) find_nearest(anchors, point, 0, &is_close);
	if (!is_close)
	{
		anchor = anchors;
		for (int i = 1; i < HS_MAX_ANCHORS; i++)
			if (anchors[i].used_at < anchor->used_at)
				anchor = &anchors[i];
		*anchor = (HsAnchor){.point = point};
	}
	anchor->used_at = shape->used_at;
	return anchor;
}

void
hs_anchor_add(HsAnchor *anchor, double ms)
{
	float times[HS_ANCHOR_TIMES];

	memmove(anchor->ms + 1, anchor->ms, sizeof(anchor->ms) - sizeof(float));
	anchor->ms[0] = hs_clamp(ms, HS_MIN_MS, HS_MAX_MS);
	anchor->is_fresh = true;
	anchor->count += anchor->count < HS_ANCHOR_TIMES;

	/* Of two middle times the lower, since disturbances only ever add. */
	memcpy(times, anchor->ms, sizeof(times));
	anchor->median_ms = gsl_stats_float_select(times, 1, anchor->count, (anchor->count - 1) / 2);
}

double
hs_anchor_best_ms(const HsAnchor *anchor)
{
	float best = anchor->ms[0];

	for (int i = 1; i < anchor->count; i++)
		best = anchor->ms[i] < best ? anchor->ms[i] : best;
	return best;
}
