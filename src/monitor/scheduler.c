/*
 * The executor's side of the shared model: the two decisions, and what came of them.
 */
#include "postgres.h"

#include <math.h>

#include "compat.h"
#include "monitor/scheduler.h"
#include "settings.h"

void
hs_monitor_init(void)
{
	EnableQueryId();
}

HsDecision
hs_decide_node(const HsNodeWorkload *node, bool explain_only)
{
	HsDecision decision = {HS_CPU, HS_REASON_TRAINING, {NAN, NAN, NAN}, 0};

	if (hs_mode != HS_MODE_ON)
		return (HsDecision){HS_POSTGRES, HS_REASON_OBSERVING, {NAN, NAN, NAN}, 0};
	if (hs_algorithm != HS_ALGORITHM_AUTO)
	{
		decision.algorithm = hs_algorithm;
		decision.reason = HS_REASON_FORCED;
	}
	return decision;
}

HsDecision
hs_decide_stage(const HsDecision *node, const HsWorkload *stage)
{
	return *node;
}

void
hs_record(uint64 query_id, const HsWorkload *workload, const HsDecision *decision, double actual_ms)
{
}

void
hs_record_give_up(const HsNodeWorkload *node, const HsDecision *decision, double wasted_ms,
				  const char *cause, bool own_doing)
{
}

const char *
hs_algorithm_name(HsAlgorithm algorithm)
{
	static const char *const names[] = {"postgres", "cpu", "cuda"};

	return names[algorithm];
}

const char *
hs_operator_name(HsOperator operator)
{
	static const char *const names[] = {"selection", "aggregate", "sort", "join"};

	return names[operator];
}

const char *
hs_reason_name(HsReason reason)
{
	static const char *const names[] = {"fastest",   "forced", "training",
										"exploring", "audit",  "observing"};

	return names[reason];
}
