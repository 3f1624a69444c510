#include "postgres.h"

#include "gpu/client.h"

__attribute__((weak)) HsTable *
hs_gpu_run(HsRun *run, const HsRequest *request)
{
	return NULL;
}
