#include "postgres.h"

#include "gpu/client.h"

__attribute__((weak)) bool
hs_gpu_is_ready(void)
{
	return false;
}
