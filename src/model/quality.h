/*
 * The measures of one operator's decisions. All but the estimation error come from audits.
 */
#ifndef HS_MODEL_QUALITY_H
#define HS_MODEL_QUALITY_H

#include "model/workload.h"

#define HS_KEPT_SLOWDOWNS 512

typedef struct HsQuality
{
	int64_t decisions;
	int64_t estimates;
	double error_sum;
	double running_ms;  /* what the decisions would have taken with no detours */
	double overhead_ms; /* estimating and refitting; training and exploring on users' queries */

	int64_t audits;
	int64_t hits;
	double ideal_ms;
	double chosen_ms;
	double fixed_ms[HS_ALGORITHMS];
	float slowdowns[HS_KEPT_SLOWDOWNS]; /* chosen over ideal, in the latest audits */
} HsQuality;

/* NaN where there is nothing to go on. */
typedef struct HsMeasures
{
	double estimation_error_pct;
	double hit_rate_pct;
	double model_quality_pct;
	double speed_increase_pct; /* over stock */
	double speed_increase_over_best_fixed_pct;
	double slowdown_p99;
} HsMeasures;

extern void hs_quality_add_estimate(HsQuality *quality, double estimated_ms, double actual_ms);

/* cuda's time is NaN if there is no device. */
extern void hs_quality_add_audit(HsQuality *quality, HsAlgorithm chosen,
								 const double actual_ms[HS_ALGORITHMS]);
extern HsMeasures hs_quality_measures(const HsQuality *quality);

#endif
