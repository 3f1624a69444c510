/*
 * A source that reads tables.
 */
#ifndef HS_STORAGE_SCAN_H
#define HS_STORAGE_SCAN_H

#include "utils/snapshot.h"

#include "engine/source.h"
#include "storage/deform.h"

/* A table, or one partition of it. */
typedef struct HsScanTable
{
	Relation relation;
	BlockNumber nblocks;
	AttrNumber *attnums; /* of each of the scan's columns */
} HsScanTable;

typedef struct HsScanPosition
{
	int table;
	BlockNumber block;
} HsScanPosition;

typedef struct HsScanCounts
{
	int64 rows;
	int64 heap_pages;
	int64 cached_pages;
} HsScanCounts;

typedef struct HsScan
{
	Snapshot snapshot;
	int ntables;
	HsScanTable *tables;
	int ncolumns;
	HsFormat *formats; /* see hs_scan_choose_formats() */

	HsScanPosition start;
	int64 max_pages; /* it stops after about this many */

	/* Set by reading. */
	HsScanPosition next;
	HsScanCounts counts;
} HsScan;

/* Sets each format to what its column is known to need. If that is too little, the source learns
 * more and raises HS_FAULT_REFORMAT. */
extern void hs_scan_choose_formats(HsScan *scan);

/* The scan's columns come first in each segment; `kinds` may list more, for others to fill in. */
extern HsSource *hs_scan_source(HsRun *run, HsScan *scan, int ncolumns, const uint8 *kinds);

/* The bytes of heap pages that reading the whole of it would have to decode. */
extern double hs_scan_heap_bytes(const HsScan *scan);

#endif
