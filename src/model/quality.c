/*
 * The measures of one operator's decisions.
 */
#include <math.h>
#include <string.h>

#include <gsl/gsl_statistics_float.h>

#include "model/curve.h"
#include "model/quality.h"

void
hs_quality_add_estimate(HsQuality *quality, double estimated_ms, double actual_ms)
{
	if (isnan(estimated_ms))
		return;
	quality->estimates++;
	quality->error_sum += fabs(estimated_ms - actual_ms) / actual_ms;
}

void
hs_quality_add_audit(HsQuality *quality, HsAlgorithm chosen, const double actual_ms[HS_ALGORITHMS])
{
	double ms[HS_ALGORITHMS];
	double ideal = INFINITY;

	for (int i = 0; i < HS_ALGORITHMS; i++)
	{
		/* Without a device, always choosing cuda means running on cpu. */
		ms[i] = hs_clamp(actual_ms[isnan(actual_ms[i]) ? HS_CPU : i], HS_MIN_MS, HS_MAX_MS);
		quality->fixed_ms[i] += ms[i];
		ideal = fmin(ideal, ms[i]);
	}
	quality->slowdowns[quality->audits++ % HS_KEPT_SLOWDOWNS] = ms[chosen] / ideal;
	quality->hits += ms[chosen] == ideal;
	quality->ideal_ms += ideal;
	quality->chosen_ms += ms[chosen];
}

static double
slowdown_p99(const HsQuality *quality)
{
	float slowdowns[HS_KEPT_SLOWDOWNS];
	int count = (int) fmin(quality->audits, HS_KEPT_SLOWDOWNS);

	memcpy(slowdowns, quality->slowdowns, sizeof(slowdowns));
	return gsl_stats_float_select(slowdowns, 1, count, (size_t) ceil(0.99 * count) - 1);
}

HsMeasures
hs_quality_measures(const HsQuality *quality)
{
	HsMeasures measures = {NAN, NAN, NAN, NAN, NAN, NAN};

	if (quality->estimates > 0)
		measures.estimation_error_pct = 100 * quality->error_sum / quality->estimates;
	if (quality->audits == 0)
		return measures;

	/* Audits are a sample, so they bear their share of the overhead of all decisions. */
	double overhead = quality->running_ms > 0 ? quality->overhead_ms / quality->running_ms : 0;
	double ours = quality->chosen_ms * (1 + overhead);
	const double *fixed = quality->fixed_ms;
	double best_fixed = fmin(fixed[HS_POSTGRES], fmin(fixed[HS_CPU], fixed[HS_CUDA]));

	measures.hit_rate_pct = 100.0 * quality->hits / quality->audits;
	measures.model_quality_pct = 100 * quality->ideal_ms / ours;
	measures.speed_increase_pct = 100 * (1 - ours / fixed[HS_POSTGRES]);
	measures.speed_increase_over_best_fixed_pct = 100 * (1 - ours / best_fixed);
	measures.slowdown_p99 = slowdown_p99(quality);
	return measures;
}
