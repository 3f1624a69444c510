/*
 * One stage's conversation with the GPU service. Nothing here knows PostgreSQL.
 */
#ifndef HS_GPU_SESSION_H
#define HS_GPU_SESSION_H

#include <pthread.h>

#include "engine/table.h"
#include "engine/wire.h"

typedef enum HsSlotState
{
	HS_SLOT_FREE,
	HS_SLOT_OPEN,   /* takes more segments */
	HS_SLOT_SEALED, /* is sent when its last writer is done */
	HS_SLOT_SENT
} HsSlotState;

typedef struct HsSlot
{
	HsSlotState state;
	int writers;
	size_t manifest_used;
	int64_t rows;
	HsWireMessage message;
} HsSlot;

typedef struct HsSession
{
	HsRun *run;
	const HsRequest *request;
	const char *path;
	HsBoard *board;
	int64_t batch_rows; /* resident segments take no room in a slot, so rows also end a batch */

	int socket;
	uint8_t *staging;
	size_t slot_bytes;
	int64_t reserved; /* from the run's budget */
	uint64_t ticket;

	int input; /* that is being sent */
	HsWireColumns columns;
	pthread_mutex_t lock; /* for the slots; never held across a poll or a wait */
	HsSlot slots[HS_WIRE_SLOTS];

	HsTable *result;
} HsSession;

extern void hs_session_init(HsSession *session, HsRun *run, const HsRequest *request,
							const char *path, HsBoard *board);

/*
 * Runs the stage of the session `arg` and sets its `result`, under hs_try(). The fault is
 * HS_FAULT_DEVICE if the service failed or had no room.
 */
extern void hs_session_run(void *arg);

/* Must follow, however that ended, once no helper thread is at work. */
extern void hs_session_close(HsSession *session);

#endif
