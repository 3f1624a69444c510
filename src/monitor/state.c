/*
 * The model and the counters that all backends share, under one lock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "gpu/client.h"
#include "monitor/model_file.h"
#include "monitor/resources.h"
#include "monitor/shared.h"
#include "monitor/state.h"
#include "settings.h"

static HsState *state;
static LWLock *lock;

static HsParameters
current_parameters(void)
{
	return (HsParameters){hs_method, Min(hs_rcr, hs_rbs), Min(hs_itl, hs_rbs), hs_rbs};
}

static void
start_state(void *memory, LWLockPadded *locks)
{
	state = memory;
	lock = &locks->lock;
	state->counters.since = GetCurrentTimestamp();
	hs_model_init(&state->model, current_parameters());
	hs_model_file_load(&state->model);
}

void
hs_state_init(void)
{
	hs_shared_request("hybrid_sched model", sizeof(HsState), 1, start_state);
}

HsState *
hs_state_lock(void)
{
	HsParameters parameters = current_parameters();

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (memcmp(&parameters, &state->model.parameters, sizeof(parameters)) != 0)
		hs_model_configure(&state->model, parameters);
	return state;
}

void
hs_state_unlock(void)
{
	LWLockRelease(lock);
}

void
hs_state_save(void)
{
	static int64 saved_changes;
	int64 changes = hs_state_lock()->changes;

	hs_state_unlock();
	if (changes == saved_changes)
		return;

	/* Zeroed, so that queries do not wait behind the lock for page faults. */
	HsModel *copy = palloc0(sizeof(HsModel));

	*copy = hs_state_lock()->model;
	hs_state_unlock();
	if (hs_model_file_save(copy))
		saved_changes = changes;
	pfree(copy);
}

static double
time_left_ms(void)
{
	if (!get_timeout_active(STATEMENT_TIMEOUT))
		return 0;
	return Max(1e-3, (get_timeout_finish_time(STATEMENT_TIMEOUT) - GetCurrentTimestamp()) / 1e3);
}

HsConditions
hs_current_conditions(void)
{
	return (HsConditions){.has_device = hs_gpu_is_ready(),
						  .speed = {hs_twin_cpu_share(), hs_cpu_share(), 1},
						  .device_wait_ms = hs_device_backlog_ms(),
						  .time_left_ms = time_left_ms()};
}
