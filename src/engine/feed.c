/*
 * Shares a source's morsels among threads.
 *
 * The leader claims morsels and queues them, and takes its turn at the queue whenever that is full
 * enough to keep the helpers busy meanwhile. A morsel comes back to the leader to be completed, if
 * it needs PostgreSQL, and at last to be released.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "engine/source.h"

typedef enum Progress
{
	CLAIMED,
	NEEDS_LEADER,
	PREPARED,
	CONSUMED
} Progress;

typedef struct Ticket
{
	HsMorsel morsel;
	Progress progress;
	struct Ticket *next;
} Ticket;

typedef struct Queue
{
	pthread_mutex_t lock;
	Ticket *first;
	Ticket *last;
	_Atomic int length;
} __attribute__((aligned(64))) Queue;

typedef struct Feed
{
	HsSource *source;
	HsConsumer consume;
	void *arg;
	int depth; /* of the queue that the leader keeps up */
	_Atomic bool finished;
	Queue waiting;
	Queue returned;
} Feed;

static void
push(Queue *queue, Ticket *ticket)
{
	pthread_mutex_lock(&queue->lock);
	if (queue->length++ == 0)
		queue->first = ticket;
	else
		queue->last->next = ticket;
	queue->last = ticket;
	pthread_mutex_unlock(&queue->lock);
}

static Ticket *
pop(Queue *queue)
{
	Ticket *ticket = NULL;

	if (queue->length == 0)
		return NULL;
	pthread_mutex_lock(&queue->lock);
	if (queue->length > 0)
	{
		queue->length--;
		ticket = queue->first;
		queue->first = ticket->next;
	}
	pthread_mutex_unlock(&queue->lock);
	return ticket;
}

static void
work_or_nap(Feed *feed, HsWorker *worker, int *naps)
{
	HsSource *source = feed->source;
	Ticket *ticket = pop(&feed->waiting);

	if (ticket == NULL)
	{
		hs_nap(worker, naps);
		return;
	}
	*naps = 0;
	hs_poll(worker);
	if (ticket->progress == CLAIMED && source->prepare &&
		!source->prepare(source, &ticket->morsel, worker))
		ticket->progress = NEEDS_LEADER;
	else
	{
		if (ticket->morsel.segment.rows > 0)
			feed->consume(feed->arg, worker, &ticket->morsel.segment);
		ticket->progress = CONSUMED;
	}
	push(&feed->returned, ticket);
}

static void
lead(Feed *feed, HsWorker *leader)
{
	HsSource *source = feed->source;
	Ticket *unused = NULL;
	int64_t sequence = 0;
	int outstanding = 0;
	int naps = 0;
	bool exhausted = false;

	for (;;)
	{
		Ticket *ticket = pop(&feed->returned);

		if (ticket != NULL && ticket->progress == NEEDS_LEADER)
		{
			source->complete(source, &ticket->morsel);
			ticket->progress = source->resumes ? CLAIMED : PREPARED;
			push(&feed->waiting, ticket);
		}
		else if (ticket != NULL)
		{
			if (source->release)
				source->release(source, &ticket->morsel);
			hs_arena_free(&ticket->morsel.arena);
			ticket->next = unused;
			unused = ticket;
			outstanding--;
		}
		else if (!exhausted && feed->waiting.length < feed->depth)
		{
			hs_poll(leader);
			ticket = unused ? unused : HS_NEW_ZERO(&leader->scratch, Ticket, 1);
			unused = ticket->next;
			*ticket = (Ticket){.morsel.arena.run = leader->run};
			exhausted = !source->claim(source, &ticket->morsel);
			if (exhausted)
				continue;
			ticket->morsel.segment.sequence = sequence++;
			outstanding++;
			push(&feed->waiting, ticket);
		}
		else if (outstanding > 0)
			work_or_nap(feed, leader, &naps);
		else
			break;
	}
	feed->finished = true;
}

static void
take_part(void *arg, HsWorker *worker)
{
	Feed *feed = arg;

	if (worker->number == 0)
		lead(feed, worker);
	for (int naps = 0; !feed->finished;)
		work_or_nap(feed, worker, &naps);
}

void
hs_feed(HsRun *run, HsSource *source, HsConsumer consume, void *arg)
{
	int threads =
		source->morsels < hs_run_threads(run) ? (int) source->morsels : hs_run_threads(run);
	Feed feed = {.source = source,
				 .consume = consume,
				 .arg = arg,
				 .depth = threads > 1 ? 2 * threads : 1,
				 .waiting.lock = PTHREAD_MUTEX_INITIALIZER,
				 .returned.lock = PTHREAD_MUTEX_INITIALIZER};

	source->rewind(source);
	hs_parallel(run, threads, take_part, &feed);
}
