/*
 * The decision model: plain data without pointers, so that it can live in shared memory. The
 * caller does the locking.
 */
#ifndef HS_MODEL_MODEL_H
#define HS_MODEL_MODEL_H

#include "model/curve.h"
#include "model/decision.h"
#include "model/load.h"
#include "model/quality.h"
#include "model/shapes.h"

typedef struct HsModel
{
	HsParameters parameters;
	HsCurve curves[HS_OPERATORS][HS_ALGORITHMS];
	HsQuality quality[HS_OPERATORS];
	HsLoad host_load; /* postgres and cpu run on the same processors */
	HsLoad device_load;
	double probe_budget_ms;
	double audit_budget_ms;
	int64_t unaudited; /* decisions since the last unasked audit */
	HsShapes shapes;
} HsModel;

extern void hs_model_init(HsModel *model, HsParameters parameters);
extern void hs_model_configure(HsModel *model, HsParameters parameters);

/* Fits every trained curve that has samples newer than its function. */
extern void hs_model_refit(HsModel *model);

/* Twin or stages, by the estimates alone. Changes nothing. */
extern HsDecision hs_model_preview(const HsModel *model, const HsNodeWorkload *node,
								   const HsConditions *conditions);

/* The same, but it may train, explore or audit, and sets a deadline. */
extern HsDecision hs_model_decide_node(HsModel *model, const HsNodeWorkload *node,
									   const HsConditions *conditions);

/* The same two for a stage: cpu or cuda? The answer is noted in node->attempt. */
extern HsDecision hs_model_preview_stage(const HsModel *model, const HsDecision *node,
										 const HsWorkload *stage, const HsConditions *conditions);
extern HsDecision hs_model_decide_stage(HsModel *model, HsDecision *node, const HsWorkload *stage,
										const HsConditions *conditions);

/* A twin or a stage ran to its end on decision->algorithm. */
extern void hs_model_learn_run(HsModel *model, const HsWorkload *workload,
							   const HsDecision *decision, double ms);

/* A node's stages all ran to their end. In an audit, moves `decision` on to the next algorithm. */
extern void hs_model_learn_node(HsModel *model, const HsNodeWorkload *node, HsDecision *decision,
								double ms);

/* A node gave up after `ms`, the last `stage_ms` of them in decision->attempt.stage. */
extern void hs_model_learn_late(HsModel *model, const HsNodeWorkload *node,
								const HsDecision *decision, double ms, double stage_ms);
extern void hs_model_learn_fault(HsModel *model, const HsNodeWorkload *node);

/* For an operator's usual kind of work, at that many rows. NaN while there is no function. */
extern double hs_model_typical_ms(const HsModel *model, HsOperator operator, HsAlgorithm algorithm,
								  double rows, const HsConditions *conditions);

#endif
