/*
 * Shared memory for any part of the extension, and whether the extension is there at all.
 */
#include "postgres.h"

#include "commands/extension.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "monitor/shared.h"

typedef struct Request
{
	const char *name;
	Size size;
	int nlocks;
	HsSharedStart start;
} Request;

static Request requests[16];
static int nrequests;
static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

static bool creation_is_known;
static bool is_created;

static void
request_memory(void)
{
	if (previous_request_hook)
		previous_request_hook();
	for (int i = 0; i < nrequests; i++)
	{
		RequestAddinShmemSpace(CACHELINEALIGN(requests[i].size));
		if (requests[i].nlocks > 0)
			RequestNamedLWLockTranche(requests[i].name, requests[i].nlocks);
	}
}

static void
start_memory(void)
{
	if (previous_startup_hook)
		previous_startup_hook();
	for (int i = 0; i < nrequests; i++)
	{
		const Request *request = &requests[i];
		bool found;
		void *memory = ShmemInitStruct(request->name, request->size, &found);

		memset(memory, 0, request->size);
		request->start(memory, request->nlocks > 0 ? GetNamedLWLockTranche(request->name) : NULL);
	}
}

/* CREATE and DROP EXTENSION send no invalidation of their own, but our functions do. */
static void
forget_creation(Datum arg, int cache_id, uint32 hash)
{
	creation_is_known = false;
}

void
hs_shared_request(const char *name, Size size, int nlocks, HsSharedStart start)
{
	if (nrequests == lengthof(requests))
		elog(FATAL, "too many requests for shared memory");
	if (nrequests == 0)
	{
		previous_request_hook = shmem_request_hook;
		shmem_request_hook = request_memory;
		previous_startup_hook = shmem_startup_hook;
		shmem_startup_hook = start_memory;
		CacheRegisterSyscacheCallback(PROCOID, forget_creation, 0);
	}
	requests[nrequests++] = (Request){name, size, nlocks, start};
}

static void
report_missing_preload(int level)
{
	if (nrequests == 0)
		ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("hybrid_sched must be loaded via \"shared_preload_libraries\""),
				errhint("Add hybrid_sched to \"shared_preload_libraries\" in postgresql.conf and "
						"restart the server."));
}

void
hs_require_preload(void)
{
	report_missing_preload(ERROR);
}

PG_FUNCTION_INFO_V1(hs_warn_without_preload);

Datum
hs_warn_without_preload(PG_FUNCTION_ARGS)
{
	report_missing_preload(WARNING);
	PG_RETURN_VOID();
}

bool
hs_extension_is_created(void)
{
	/* The lookup itself may receive an invalidation, or fail. */
	while (!creation_is_known)
	{
		creation_is_known = true;
		PG_TRY();
		{
			is_created = !IsBinaryUpgrade && OidIsValid(get_extension_oid("hybrid_sched", true));
		}
		PG_CATCH();
		{
			creation_is_known = false;
			PG_RE_THROW();
		}
		PG_END_TRY();
	}
	return is_created;
}
