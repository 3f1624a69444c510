/*
 * How much slower than usual a device is running.
 */
#ifndef HS_MODEL_LOAD_H
#define HS_MODEL_LOAD_H

#include <stdbool.h>
#include <stdint.h>

#define HS_MIN_LOAD 0.5
#define HS_MAX_LOAD 16.0

typedef struct HsLoad
{
	double factor;
	int64_t unwatched;    /* decisions that have passed the device over since it last ran */
	int streak;           /* large errors in a row; negative if the runs were fast */
	double streak_error;  /* the smallest of them */
	uint64_t streak_key;  /* the shape of the first */
	bool streak_is_broad; /* another shape has joined it */
} HsLoad;

/*
 * Takes one run's measured over estimated time. With `needs_two_shapes`, one shape's errors are
 * taken for its own, and the factor does not jump.
 */
extern void hs_load_update(HsLoad *load, double ratio, uint64_t key, bool needs_two_shapes);

#endif
