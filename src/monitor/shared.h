/*
 * Shared memory for any part of the extension, and whether the extension is there at all.
 */
#ifndef HS_MONITOR_SHARED_H
#define HS_MONITOR_SHARED_H

#include "storage/lwlock.h"

/*
 * Sets up zeroed memory and its locks. The postmaster calls it at start and again after a crash;
 * backends inherit whatever static pointers it sets.
 */
typedef void (*HsSharedStart)(void *memory, LWLockPadded *locks);

/* Called from _PG_init. The name must be a literal; it also names the locks' wait event. */
extern void hs_shared_request(const char *name, Size size, int nlocks, HsSharedStart start);

/* Every SQL function calls this first: it raises an error that says what to add. */
extern void hs_require_preload(void);

/* Has this database run CREATE EXTENSION? Needs a transaction; cheap enough for every statement. */
extern bool hs_extension_is_created(void);

#endif
