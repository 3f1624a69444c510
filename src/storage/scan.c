/*
 * The leader copies a morsel's pages, and any thread decodes them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"

#include "compat.h"
#include "storage/hints.h"
#include "storage/page.h"
#include "storage/scan.h"

#define MORSEL_PAGES 64 /* with its columns, about the size of a second-level cache */

typedef struct ScanSource
{
	HsSource base;
	HsRun *run;
	HsScan *scan;
	const HsRowLayout *layout; /* of the table being read; NULL before it is begun */
	BufferAccessStrategy strategy;
} ScanSource;

typedef struct Pages
{
	Relation relation;
	const HsRowLayout *layout;
	char *copies;
	int count;
	HsFormat *needed;
	HsDeformResult result;
} Pages;

void
hs_scan_choose_formats(HsScan *scan)
{
	for (int c = 0; c < scan->ncolumns; c++)
		for (int t = 0; t < scan->ntables && scan->formats[c].class == HS_CLASS_DECIMAL; t++)
			hs_hint_apply(scan->tables[t].relation, scan->tables[t].attnums[c], &scan->formats[c]);
}

static int64
count_pages(const HsScan *scan)
{
	int64 pages = 0;

	for (int t = 0; t < scan->ntables; t++)
		pages += scan->tables[t].nblocks;
	return pages;
}

double
hs_scan_heap_bytes(const HsScan *scan)
{
	return (double) count_pages(scan) * BLCKSZ;
}

static void
rewind_scan(HsSource *source)
{
	ScanSource *self = (ScanSource *) source;

	self->scan->next = self->scan->start;
	self->scan->counts = (HsScanCounts){0};
	self->layout = NULL;
}

static void
begin_table(ScanSource *self, const HsScanTable *table)
{
	const HsScan *scan = self->scan;
	HsArena *arena = &hs_run_worker(self->run, 0)->results;
	HsWantedColumn *wanted = HS_NEW(arena, HsWantedColumn, scan->ncolumns);

	for (int c = 0, position = 0; c < scan->ncolumns;
		 position += hs_format_columns(scan->formats[c++]))
		wanted[c] = (HsWantedColumn){table->attnums[c], scan->formats[c], position};
	self->layout = hs_row_layout(arena, table->relation, wanted, scan->ncolumns);
	if (scan->next.block == 0)
	{
		PredicateLockRelation(table->relation, scan->snapshot);
		pgstat_count_heap_scan(table->relation);
	}
}

static bool
claim_pages(HsSource *source, HsMorsel *morsel)
{
	ScanSource *self = (ScanSource *) source;
	HsScan *scan = self->scan;
	const HsScanTable *table;

	for (;; scan->next = (HsScanPosition){scan->next.table + 1, 0}, self->layout = NULL)
	{
		if (scan->next.table == scan->ntables)
			return false;
		table = &scan->tables[scan->next.table];
		if (self->layout == NULL)
			begin_table(self, table);
		if (scan->next.block < table->nblocks)
			break;
	}
	if (scan->counts.heap_pages >= scan->max_pages)
		return false;

	Pages *pages = morsel->state = HS_NEW(&morsel->arena, Pages, 1);

	*pages = (Pages){.relation = table->relation, .layout = self->layout};
	pages->count = (int) Min(Min(MORSEL_PAGES, scan->max_pages), table->nblocks - scan->next.block);
	pages->needed = HS_NEW(&morsel->arena, HsFormat, scan->ncolumns);
	morsel->segment.columns = HS_NEW(&morsel->arena, HsColumn, source->ncolumns);
	pages->copies = hs_alloc(&morsel->arena, (size_t) pages->count * BLCKSZ);

	/* As stock does, keep a large table from pushing everything else out of shared buffers. */
	if (self->strategy == NULL && table->nblocks > (BlockNumber) NBuffers / 4)
		self->strategy = GetAccessStrategy(BAS_BULKREAD);
	for (size_t i = 0; i < (size_t) pages->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		hs_copy_visible_page(table->relation, scan->next.block++, scan->snapshot, self->strategy,
							 pages->copies + i * BLCKSZ);
	}
	scan->counts.heap_pages += pages->count;
	return true;
}

static bool
deform(HsMorsel *morsel, bool detoast)
{
	Pages *pages = morsel->state;

	pages->result = hs_deform_pages(pages->layout, pages->copies, pages->count, detoast,
									&morsel->arena, &morsel->segment, pages->needed);
	return pages->result == HS_DEFORMED;
}

static bool
prepare_pages(HsSource *source, HsMorsel *morsel, HsWorker *worker)
{
	return deform(morsel, false);
}

static void
complete_pages(HsSource *source, HsMorsel *morsel)
{
	Pages *pages = morsel->state;

	if (pages->result == HS_DEFORM_TOASTED && deform(morsel, true))
		return;
	for (int c = 0; c < pages->layout->nwanted; c++)
		if (pages->layout->wanted[c].format.class == HS_CLASS_DECIMAL)
			hs_hint_learn(pages->relation, pages->layout->wanted[c].attnum, pages->needed[c]);
	hs_raise(((ScanSource *) source)->run, HS_FAULT_REFORMAT);
}

static void
release_pages(HsSource *source, HsMorsel *morsel)
{
	Relation relation = ((Pages *) morsel->state)->relation;

	((ScanSource *) source)->scan->counts.rows += morsel->segment.rows;
	hs_count_tuples_returned(relation, morsel->segment.rows);
}

HsSource *
hs_scan_source(HsRun *run, HsScan *scan, int ncolumns, const uint8 *kinds)
{
	ScanSource *self = palloc0(sizeof(ScanSource));

	self->base = (HsSource){.ncolumns = ncolumns,
							.kinds = kinds,
							.morsels = 1 + count_pages(scan) / MORSEL_PAGES,
							.transient = true,
							.rewind = rewind_scan,
							.claim = claim_pages,
							.prepare = prepare_pages,
							.complete = complete_pages,
							.release = release_pages};
	self->run = run;
	self->scan = scan;
	return &self->base;
}
