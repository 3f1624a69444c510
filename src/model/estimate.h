/*
 * Estimates, for the decisions and for learning from their errors.
 */
#ifndef HS_MODEL_ESTIMATE_H
#define HS_MODEL_ESTIMATE_H

#include "model/model.h"

/* One side of one decision. */
typedef struct HsOption
{
	uint64_t key; /* of the shape */
	HsSide side;
	HsOperator operator;
	HsAlgorithm algorithm; /* whose curve and load apply */
	HsPoint point;
	double wait_ms;
} HsOption;

typedef struct HsEstimate
{
	double ms;      /* NaN while one of the paper's methods is training */
	double hope_ms; /* the least that is credible */
	int samples;    /* of this shape at about this size */
} HsEstimate;

/* A twin if the algorithm is postgres, and otherwise a stage. */
extern HsOption hs_option(const HsWorkload *workload, HsAlgorithm algorithm,
						  const HsConditions *conditions);

/* A node's stages as a whole. */
extern HsOption hs_stages_option(const HsNodeWorkload *node, const HsConditions *conditions);

extern double hs_load_factor(const HsModel *model, HsAlgorithm algorithm);
extern HsEstimate hs_estimate(const HsModel *model, const HsOption *option);

/* Is there more to go on than a guess at what GPUs are like? */
extern bool hs_is_credible(const HsModel *model, const HsOption *option, HsEstimate estimate);

/*
 * Each stage on its faster algorithm, with nothing to move if `cached`. Fills in the time with all
 * stages on cpu, and with all on cuda.
 */
extern HsEstimate hs_add_up_stages(const HsModel *model, const HsNodeWorkload *node,
								   const HsConditions *conditions, bool cached,
								   double total_ms[HS_ALGORITHMS]);

/*
 * That sum rests on the planner's row counts. This corrects it by the node's own anchors, which
 * hold not times but the ratios of measured time to the sum.
 */
extern HsEstimate hs_estimate_stages(const HsModel *model, const HsNodeWorkload *node,
									 const HsConditions *conditions, bool cached,
									 double total_ms[HS_ALGORITHMS]);

#endif
