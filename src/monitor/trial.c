/*
 * Trials: running a query on a given algorithm only to time it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "portability/instr_time.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "monitor/shared.h"
#include "monitor/trial.h"
#include "settings.h"

HsTrial *hs_trial;

static void
set_locally(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void
hs_in_trial(HsTrial *trial, void (*body)(void *), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	HsTrial *outer = hs_trial;

	hs_require_preload();
	if (hs_mode == HS_MODE_OFF)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("hybrid_sched is stopped"),
				errhint("Set \"hybrid_sched.mode\" to \"on\" or \"observe\", and reload."));

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		set_locally("hybrid_sched.enabled", "on");
		set_locally("hybrid_sched.algorithm", "cpu");
		hs_trial = trial;
		SPI_connect();
		body(arg);
		SPI_finish();
	}
	PG_CATCH();
	{
		hs_trial = outer;
		MemoryContextSwitchTo(caller);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(caller);
		CurrentResourceOwner = owner;
		ReThrowError(error);
	}
	PG_END_TRY();
	hs_trial = outer;
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
}

double
hs_trial_run(SPIPlanPtr plan, HsAlgorithm algorithm)
{
	SPIExecuteOptions options = {.read_only = true, .dest = None_Receiver};
	CachedPlan *planned = SPI_plan_get_cached_plan(plan);
	instr_time start;
	instr_time end;

	/* That made the plan, which is kept, so that only execution is timed. */
	ReleaseCachedPlan(planned, NULL);
	hs_trial->algorithm = algorithm;
	INSTR_TIME_SET_CURRENT(start);
	if (SPI_execute_plan_extended(plan, &options) < 0)
		elog(ERROR, "could not run the query");
	INSTR_TIME_SET_CURRENT(end);
	hs_trial->has_run = true;
	INSTR_TIME_SUBTRACT(end, start);
	return INSTR_TIME_GET_MILLISEC(end);
}
