/*
 * The executor's side of the shared model: the two decisions, and what came of them.
 */
#ifndef HS_MONITOR_SCHEDULER_H
#define HS_MONITOR_SCHEDULER_H

#include "model/decision.h"

/* Called from _PG_init: asks for shared memory and registers the workers. */
extern void hs_monitor_init(void);

/* Twin or stages? Obeys the settings. With `explain_only`, nothing will run and nothing changes. */
extern HsDecision hs_decide_node(const HsNodeWorkload *node, bool explain_only);

/* cpu or cuda, for a stage whose inputs are complete? The preview changes nothing. */
extern HsDecision hs_decide_stage(HsDecision *node, const HsWorkload *stage);
extern HsDecision hs_preview_stage(const HsDecision *node, const HsWorkload *stage);

/* Logs and learns from a stage, or a twin, that ran to its end on decision->algorithm. */
extern void hs_record(uint64 query_id, const HsWorkload *workload, const HsDecision *decision,
					  double actual_ms);

/*
 * After hs_record() for each of its stages, learns from the node as a whole. If the node is being
 * audited, decision->algorithm becomes the next to run; the twin is last, and returns the rows.
 */
extern void hs_record_stages(const HsNodeWorkload *node, HsDecision *decision, double actual_ms);

/* Logs a give-up. One that was the query's own doing is remembered, so as not to repeat it. */
extern void hs_record_give_up(const HsNodeWorkload *node, const HsDecision *decision,
							  double wasted_ms, const char *cause, bool own_doing);

extern const char *hs_algorithm_name(HsAlgorithm algorithm);
extern const char *hs_operator_name(HsOperator operator);
extern const char *hs_reason_name(HsReason reason);

#endif
