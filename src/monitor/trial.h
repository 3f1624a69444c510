/*
 * Trials: running a query on a given algorithm only to time it, for audit() and for training.
 */
#ifndef HS_MONITOR_TRIAL_H
#define HS_MONITOR_TRIAL_H

#include "executor/spi.h"

#include "model/decision.h"

typedef struct HsTrial
{
	HsAlgorithm algorithm;
	bool synthetic;

	/* What the model would have done with the costliest node, before learning from the trial. */
	bool has_node;
	bool has_run;
	HsOperator operator;
	double cost;
	HsDecision preview;
} HsTrial;

/* While this is set, it overrules hybrid_sched.algorithm. */
extern HsTrial *hs_trial;

/* Calls body(arg) with SPI connected and nodes planned at any size, then rolls all of it back. */
extern void hs_in_trial(HsTrial *trial, void (*body)(void *), void *arg);

/* Inside that, runs a query read-only on the active snapshot, and returns its milliseconds. */
extern double hs_trial_run(SPIPlanPtr plan, HsAlgorithm algorithm);

#endif
