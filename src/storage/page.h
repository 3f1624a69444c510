/*
 * Reading heap pages for a snapshot.
 */
#ifndef HS_STORAGE_PAGE_H
#define HS_STORAGE_PAGE_H

#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

/*
 * Copies a page, with only the tuples that the snapshot sees left as normal line pointers. Threads
 * work on copies so that no pin is held for long, and none is ever theirs to lose in an abort.
 */
extern void hs_copy_visible_page(Relation relation, BlockNumber block, Snapshot snapshot,
								 BufferAccessStrategy strategy, char *copy);

#endif
