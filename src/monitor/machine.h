/*
 * The memory and CPUs that the server may use, within its cgroup's limits.
 */
#ifndef HS_MONITOR_MACHINE_H
#define HS_MONITOR_MACHINE_H

extern double hs_machine_memory_bytes(void);
extern int hs_machine_cpus(void);

#endif
