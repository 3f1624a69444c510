/*
 * Working memory and threads, which all backends draw from one budget.
 */
#ifndef HS_MONITOR_RESOURCES_H
#define HS_MONITOR_RESOURCES_H

extern void hs_resources_init(void);

/*
 * Takes bytes from hybrid_sched.memory_limit, or returns them if negative. With `overdraw` it never
 * refuses. Safe on any thread. What a backend still holds when it exits is returned.
 */
extern bool hs_memory_reserve(int64 bytes, bool overdraw);
extern int64 hs_memory_in_use(void);

/* How many threads this query may use now, its own included: at least 1. Never waits. */
extern int hs_threads_acquire(void);
extern void hs_threads_release(int threads);
extern int hs_threads_in_use(void);

/* The CPUs' worth that those threads get beside the running queries, or would get beside none. */
extern double hs_cpu_share(void);
extern int hs_usable_cpus(void);

#endif
