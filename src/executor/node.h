/*
 * The Custom Scan node.
 */
#ifndef HS_EXECUTOR_NODE_H
#define HS_EXECUTOR_NODE_H

#include "nodes/extensible.h"

#include "executor/output.h"

#define HS_NODE_NAME "HybridSched"

typedef enum HsProgress
{
	HS_UNDECIDED,
	HS_DECIDED,
	HS_RUNNING_STAGES,
	HS_RUNNING_TWIN
} HsProgress;

/* Time spent in the node, which leaves out waits for the client. Most calls are only sampled. */
typedef struct HsStopwatch
{
	uint64 calls;
	bool is_sampling;
	double milliseconds;
} HsStopwatch;

typedef struct HsNodeState
{
	CustomScanState css;
	PlanState *twin;
	HsOutline *outline; /* NULL where only the twin can run */
	bool may_stream;

	/* One execution; a rescan begins another. */
	HsProgress progress;
	HsDecision decision;
	HsAttempt attempt;
	HsStopwatch stopwatch;
	bool recorded;
	HsScanInput *stream; /* the scan, if the result is made a part at a time */
	HsOutput output;

	/* For EXPLAIN. */
	bool ran[HS_ALGORITHMS];
	const char *give_up;
} HsNodeState;

extern const CustomScanMethods hs_scan_methods;

extern void hs_node_init(void);
extern void hs_explain_node(CustomScanState *node, List *ancestors, struct ExplainState *es);

#endif
