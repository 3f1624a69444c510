/*
 * Working memory and threads, which all backends draw from one budget.
 */
#ifndef HS_MONITOR_RESOURCES_H
#define HS_MONITOR_RESOURCES_H

/*
 * Takes bytes from hybrid_sched.memory_limit, or returns them if negative. With `overdraw` it never
 * refuses. Safe on any thread. What a backend still holds when it exits is returned.
 */
extern bool hs_memory_reserve(int64 bytes, bool overdraw);

/* How many threads this query may use now, its own included: at least 1. Never waits. */
extern int hs_threads_acquire(void);
extern void hs_threads_release(int threads);

#endif
