/*
 * How much slower than usual a device is running: a slow mean that jumps after three large errors
 * of one sign.
 */
#include <math.h>
#include <stdlib.h>

#include "model/curve.h"
#include "model/load.h"

#define LARGE_ERROR 0.35 /* in the logarithm: 1.4 times */
#define JUMP_STREAK 3
#define GAIN 0.1
#define CLIP 0.1
/* The anchors follow the same errors; without a pull towards 1 the two could drift apart. */
#define LEAK 0.002

static void
extend_streak(HsLoad *load, double error, uint64_t key)
{
	if (fabs(error) < LARGE_ERROR)
		load->streak = 0;
	else if (error * load->streak <= 0)
		*load = (HsLoad){load->factor, 0, error > 0 ? 1 : -1, error, key, false};
	else
	{
		load->streak += error > 0 ? 1 : -1;
		load->streak_is_broad |= key != load->streak_key;
		if (fabs(error) < fabs(load->streak_error))
			load->streak_error = error;
	}
}

void
hs_load_update(HsLoad *load, double ratio, uint64_t key, bool needs_two_shapes)
{
	double error = log(ratio);
	double step = GAIN * hs_clamp(error, -CLIP, CLIP) - LEAK * log(load->factor);

	load->unwatched = 0;
	extend_streak(load, error, key);
	if (abs(load->streak) >= JUMP_STREAK && (load->streak_is_broad || !needs_two_shapes))
	{
		step = load->streak_error;
		load->streak = 0;
	}
	load->factor = hs_clamp(load->factor * exp(step), HS_MIN_LOAD, HS_MAX_LOAD);
}
