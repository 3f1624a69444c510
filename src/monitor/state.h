/*
 * The model and the counters that all backends share, under one lock.
 */
#ifndef HS_MONITOR_STATE_H
#define HS_MONITOR_STATE_H

#include "datatype/timestamp.h"

#include "model/model.h"

typedef struct HsCounters
{
	TimestampTz since;
	int64 lost_before; /* measurements, by then */
	int64 decisions;
	int64 runs[HS_ALGORITHMS];
	double run_ms[HS_ALGORITHMS];
	int64 detours;
	int64 give_ups;
	double give_up_ms;
	int64 device_failures;
	double scheduling_ms;
} HsCounters;

typedef struct HsState
{
	HsModel model;
	HsCounters counters;
	int64 changes;                    /* tells when the file is out of date */
	TimestampTz training_asked_at[2]; /* without and with a device */
} HsState;

extern void hs_state_init(void);

/* Takes the lock, and brings the model up to date with the settings. */
extern HsState *hs_state_lock(void);
extern void hs_state_unlock(void);

/* Writes the model to its file if it has changed. A failure is logged, once. */
extern void hs_state_save(void);

extern HsConditions hs_current_conditions(void);

#endif
