/*
 * Sources: where a stage's rows stream from, a morsel at a time, and how threads share them.
 */
#ifndef HS_ENGINE_SOURCE_H
#define HS_ENGINE_SOURCE_H

#include "engine/column.h"
#include "engine/run.h"

typedef struct HsMorsel
{
	HsSegment segment; /* hs_feed() numbers it */
	HsArena arena;     /* freed once the morsel is consumed */
	void *state;       /* the source's own */
	void *wrapper_state;
	bool prepared; /* for a source that wraps another: has the inner one done its part? */
} HsMorsel;

typedef struct HsSource HsSource;

struct HsSource
{
	int ncolumns;
	const uint8_t *kinds;
	int64_t morsels; /* about how many there will be */
	bool resumes;    /* prepare() is called again after each complete() */
	bool transient;  /* its strings go away with their morsel */

	/* Leader: starts from the beginning, dropping whatever an unfinished pass still holds. */
	void (*rewind)(HsSource *source);
	/* Leader: takes the next morsel, or returns false at the end. */
	bool (*claim)(HsSource *source, HsMorsel *morsel);
	/* Any thread, optional: makes the segment, or returns false to leave that to complete(). */
	bool (*prepare)(HsSource *source, HsMorsel *morsel, HsWorker *worker);
	/* Leader: the part of preparing that needs PostgreSQL. */
	void (*complete)(HsSource *source, HsMorsel *morsel);
	/* Leader, optional: the morsel has been consumed. */
	void (*release)(HsSource *source, HsMorsel *morsel);
};

/* Called on any thread, in any order. The segment is good until it returns. */
typedef void (*HsConsumer)(void *arg, HsWorker *worker, const HsSegment *segment);

/* Rewinds the source and passes every segment that has rows to the consumer. */
extern void hs_feed(HsRun *run, HsSource *source, HsConsumer consume, void *arg);

#endif
