/*
 * Random stages, with inputs to match.
 */
#ifndef HS_TEST_STAGES_H
#define HS_TEST_STAGES_H

#include "engine/table.h"

/* One seed's stream of choices. */
typedef struct Random
{
	uint64_t state;
	HsArena *arena;
} Random;

extern uint64_t random_bits(Random *random);
extern int64_t random_below(Random *random, int64_t limit);
extern bool one_in(Random *random, int odds);

/* Every table has these columns. */
typedef enum ColumnRole
{
	COLUMN_FEW,    /* a handful of small values */
	COLUMN_KEY,    /* about as many values as a held input has rows */
	COLUMN_SPARSE, /* the same, far apart */
	COLUMN_UNIQUE,
	COLUMN_WIDE,  /* anything, the extremes too */
	COLUMN_FLOAT, /* whole, so that sums do not depend on their order */
	COLUMN_WORD,  /* text: a few short ones */
	COLUMN_PHRASE,
	COLUMNS
} ColumnRole;

/* Writes a string, and returns its size. */
#define LONGEST_TEXT 400
extern size_t random_text(Random *random, ColumnRole role, uint8_t *to);

/* A source has invisible rows, which a held input may not. */
extern HsTable *random_table(Random *random, int64_t rows, bool source);

extern HsRequest random_request(Random *random, int64_t most_rows);

#endif
