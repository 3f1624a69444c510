/*
 * A block of the history: some thousands of measurements, compressed, that decode by themselves.
 */
#ifndef HS_MONITOR_HISTORY_BLOCK_H
#define HS_MONITOR_HISTORY_BLOCK_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

#include "monitor/rows.h"

#define HS_BLOCK_ENTRIES 4096
#define HS_ENTRY_COLUMNS 17

/* What the runs of one stage or twin have in common. Its padding is zeroed. */
typedef struct HsEntryKind
{
	int64 ids[2];
	int64 nulls; /* a bit for each column */
	char words[4][32];
} HsEntryKind;

/* A row of the table hybrid_sched.measurements, as precisely as the history keeps it. */
typedef struct HsEntry
{
	int64 at_ms;
	HsEntryKind kind;
	int64 numbers[10];
} HsEntry;

typedef enum HsBlockState
{
	HS_BLOCK_WHOLE,
	HS_BLOCK_DAMAGED,
	HS_BLOCK_TOO_NEW
} HsBlockState;

extern HsEntry hs_entry_from_row(const HsRow *row);
extern HsRow hs_entry_to_row(const HsEntry *entry);

extern void hs_block_append(StringInfo file, const HsEntry *entries, int count);

/*
 * Reads the block at the file's cursor into room for HS_BLOCK_ENTRIES. Whatever it finds, the
 * cursor moves on to where the next may begin.
 */
extern HsBlockState hs_block_read(StringInfo file, HsEntry *entries, int *count);

#endif
