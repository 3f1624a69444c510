/*
 * The long-term log of measurements.
 */
#ifndef HS_MONITOR_HISTORY_H
#define HS_MONITOR_HISTORY_H

extern void hs_history_init(void);

/* Must it be saved now, before the ring overwrites what it lacks? */
extern bool hs_history_is_behind(void);

/* Adds the ring's new measurements. A failure is reported at `level`, and loses only those. */
extern void hs_history_save(int level);

#endif
