/*
 * What backends know of the GPU service.
 */
#ifndef HS_GPU_SUPERVISOR_H
#define HS_GPU_SUPERVISOR_H

#include "gpu/process.h"

typedef enum HsGpuState
{
	HS_GPU_STARTING,
	HS_GPU_READY,
	HS_GPU_RESTARTING,
	HS_GPU_UNAVAILABLE,
	HS_GPU_OFF
} HsGpuState;

typedef struct HsGpuStatus
{
	HsGpuState state;
	pid_t pid;
	int64 restarts;
	char name[128];
	char reason[MAXPGPATH]; /* why there is no service, or why it last ended */
} HsGpuStatus;

/* Inherited from the postmaster. Its process is only the supervisor's business. */
extern HsService hs_service;

extern HsGpuStatus hs_gpu_status(void);

#endif
