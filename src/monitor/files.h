/*
 * What the model's file and the history's files have in common.
 */
#ifndef HS_MONITOR_FILES_H
#define HS_MONITOR_FILES_H

#include "pgstat.h"

/* The manual removes them all by this prefix. */
#define HS_FILE_PREFIX PGSTAT_STAT_PERMANENT_DIRECTORY "/hybrid_sched."

/* A crash leaves the old contents or the new. On failure, returns false with errno set. */
extern bool hs_replace_file(const char *path, const char *temporary, const void *data, size_t size);

/* CRC-32C, little-endian. */
extern uint32 hs_checksum(const void *data, size_t size);

#endif
