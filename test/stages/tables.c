/*
 * Random tables, in every form that a back end can be given.
 */
#include "engine/scalar.h"
#include "stages.h"

uint64_t
random_bits(Random *random)
{
	random->state = random->state * UINT64_C(6364136223846793005) + 1;
	return (random->state ^ random->state >> 29) * UINT64_C(0xbf58476d1ce4e5b9) ^
		   random->state >> 35;
}

int64_t
random_below(Random *random, int64_t limit)
{
	return (int64_t) (random_bits(random) >> 8) % limit;
}

bool
one_in(Random *random, int odds)
{
	return random_below(random, odds) == 0;
}

size_t
random_text(Random *random, ColumnRole role, uint8_t *to)
{
	bool is_long = role == COLUMN_PHRASE && one_in(random, 20);
	uint32_t length = random_below(random, role == COLUMN_WORD ? 3
										   : is_long           ? LONGEST_TEXT - 4
															   : 24);
	uint32_t header = is_long ? 4 : 1;
	uint32_t size = header + length;
	uint32_t word = is_long ? size << 2 : size << 1 | 1;

	memcpy(to, &word, header);
	/* Phrases mostly agree in their first eight bytes, which is all that a sort's prefix holds. */
	for (uint32_t i = 0; i < length; i++)
		to[header + i] = role == COLUMN_PHRASE && i < 9 && !one_in(random, 30)
							 ? 'a'
							 : "ab \xe9"[random_below(random, 4)];
	return size;
}

static HsWord
random_word(Random *random, ColumnRole role, int64_t row, int64_t spread)
{
	static const HsWord extremes[] = {INT64_MIN, INT64_MAX, -1, 0};

	switch (role)
	{
		case COLUMN_FEW:
			return random_below(random, 5) - 1;
		case COLUMN_KEY:
			return random_below(random, 700) - 50;
		case COLUMN_SPARSE:
			return (random_below(random, 700) - 50) * spread;
		case COLUMN_UNIQUE:
			return row;
		case COLUMN_WIDE:
			return one_in(random, 50) ? extremes[random_below(random, 4)]
									  : (HsWord) random_bits(random) >> random_below(random, 64);
		case COLUMN_FLOAT:
			return hs_float_word((double) (random_below(random, 200) - 100));
		default:
		{
			uint64_t text[LONGEST_TEXT / 8 + 2] = {0};

			random_text(random, role, (uint8_t *) text);
			return hs_copy_text(random->arena, hs_address_word(text));
		}
	}
}

static HsColumn
random_column(Random *random, ColumnRole role, int64_t first_row, int64_t rows, int64_t spread)
{
	static uint64_t last_identity;
	HsWord *words = HS_NEW_ZERO(random->arena, HsWord, rows);
	uint8_t *nulls = one_in(random, 3) ? HS_NEW(random->arena, uint8_t, rows) : NULL;
	int null_odds = one_in(random, 10) ? 1 : 8;
	bool constant = role != COLUMN_UNIQUE && one_in(random, 30) && rows < 200;

	for (int64_t row = 0; row < rows; row++)
	{
		words[row] =
			constant && row > 0 ? words[0] : random_word(random, role, first_row + row, spread);
		if (nulls)
			nulls[row] = one_in(random, null_odds);
	}

	HsColumn column = hs_plain_column(words, nulls, rows);

	if (one_in(random, 3))
		return column;

	HsChunk *chunk =
		hs_chunk_pack(random->arena, &column, rows, role >= COLUMN_WORD ? HS_TEXT : HS_WORD);

	chunk->identity = one_in(random, 4) ? 0 : ++last_identity;
	return hs_chunk_view(chunk, chunk);
}

HsTable *
random_table(Random *random, int64_t rows, bool source)
{
	static uint8_t kinds[COLUMNS] = {[COLUMN_WORD] = HS_TEXT, [COLUMN_PHRASE] = HS_TEXT};
	HsTable *table = HS_NEW(random->arena, HsTable, 1);
	int64_t longest = 1 + rows / (1 + random_below(random, 12));
	int64_t spread = one_in(random, 2) ? 1000003 : INT64_C(1000003) << 20;

	*table = (HsTable){COLUMNS, kinds, 0, 0, HS_NEW_ZERO(random->arena, HsSegment, 64)};
	while (table->rows < rows)
	{
		HsSegment *segment = &table->segments[table->nsegments++];
		int64_t wanted = longest - random_below(random, 1 + longest / 2);
		uint8_t *visible =
			source && one_in(random, 3) ? HS_NEW(random->arena, uint8_t, wanted) : NULL;

		segment->rows = wanted < rows - table->rows ? wanted : rows - table->rows;
		segment->columns = HS_NEW(random->arena, HsColumn, COLUMNS);
		segment->visible = visible;
		for (int64_t row = 0; visible && row < segment->rows; row++)
			visible[row] = !one_in(random, 4);
		for (ColumnRole role = 0; role < COLUMNS; role++)
			segment->columns[role] =
				random_column(random, role, table->rows, segment->rows, spread);
		table->rows += segment->rows;
	}
	return table;
}
