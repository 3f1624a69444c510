/*
 * The hybrid_sched.* settings.
 */
#ifndef HS_SETTINGS_H
#define HS_SETTINGS_H

typedef enum HsMode
{
	HS_MODE_OFF,
	HS_MODE_OBSERVE,
	HS_MODE_ON
} HsMode;

#define HS_ALGORITHM_AUTO (-1)

extern int hs_mode; /* HsMode */
extern bool hs_enabled;
extern int hs_algorithm; /* HsAlgorithm, or HS_ALGORITHM_AUTO */
extern double hs_min_cost;
extern int hs_method; /* HsMethod */
extern int hs_rcr;
extern int hs_itl;
extern int hs_rbs;
extern int hs_max_measurements;
extern int hs_history_size_kb;
extern int hs_cache_size_kb;
extern int hs_memory_limit_kb;
extern int hs_max_threads;   /* 0 for the usable CPUs */
extern int hs_gpu_memory_mb; /* -1 for most of what the device has free */
extern char *hs_gpu_service;

extern void hs_settings_init(void);

/* Warns if a configuration file has set rcr or itl above rbs. */
extern void hs_settings_warn_of_caps(void);

#endif
