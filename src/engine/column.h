/*
 * Columns and segments, for both back ends.
 *
 * An HsColumn is a view, good in one address space. An HsChunk is the same column packed into one
 * run of bytes with no pointers, as the cache holds it and as it travels to and from the GPU.
 */
#ifndef HS_ENGINE_COLUMN_H
#define HS_ENGINE_COLUMN_H

#include "engine/text.h"

#define HS_CHUNK_ALIGN 16

/* A chunk's header. Its arrays follow at offsets from its start, each HS_CHUNK_ALIGN aligned. */
typedef struct HsChunk
{
	uint64_t size;     /* of everything, with the slack; a multiple of HS_CHUNK_ALIGN */
	uint64_t identity; /* if not 0, names these contents for as long as the server runs */
	int64_t base;
	int64_t min;
	int64_t max;
	uint64_t codes;
	uint64_t nulls;      /* 0 if there are none */
	uint64_t dictionary; /* 0 if there is none */
	uint64_t strings;    /* 0 unless it is text; then this is the base */
	uint32_t dictionary_size;
	uint32_t width;
} HsChunk;

/*
 * A row's word is base + code, or base + dictionary[code]; only text has a dictionary. A NULL
 * row's code is a valid one, but if it is text without a dictionary, the word is not an address.
 */
typedef struct HsColumn
{
	const void *codes;    /* unsigned, `width` bytes each */
	const uint8_t *nulls; /* 0 or 1 for each row, or NULL if there are none */
	const uint32_t *dictionary;
	const HsChunk *chunk; /* if the column is a view of a whole one */
	int64_t base;
	int64_t min; /* bounds of the words that are not NULL; meaningless for text */
	int64_t max;
	uint32_t dictionary_size;
	uint32_t width; /* 1, 2, 4 or 8; or 0, when every code is 0 */
} HsColumn;

typedef struct HsSegment
{
	int64_t rows;
	int64_t sequence;       /* its place among the segments of its source */
	const uint8_t *visible; /* 0 for a row that must be skipped, else 1; NULL if all count */
	HsColumn *columns;
} HsSegment;

/* Views a chunk whose bytes are at `start`, which need not be this address space. */
HS_INLINE HsColumn
hs_chunk_view(const HsChunk *chunk, const void *start)
{
	const uint8_t *bytes = (const uint8_t *) start;
	HsColumn column;

	column.codes = bytes + chunk->codes;
	column.nulls = chunk->nulls ? bytes + chunk->nulls : NULL;
	column.dictionary = chunk->dictionary ? (const uint32_t *) (bytes + chunk->dictionary) : NULL;
	column.chunk = (const HsChunk *) start;
	column.base = chunk->strings ? hs_address_word(bytes + chunk->strings) : chunk->base;
	column.min = chunk->min;
	column.max = chunk->max;
	column.dictionary_size = chunk->dictionary_size;
	column.width = chunk->width;
	return column;
}

/* The bytes of a code for 0 to `most`. */
HS_INLINE unsigned
hs_code_width(unsigned long long most)
{
	return most == 0 ? 0 : most >> 8 == 0 ? 1 : most >> 16 == 0 ? 2 : most >> 32 == 0 ? 4 : 8;
}

HS_INLINE uint64_t
hs_code_at(const void *codes, uint32_t width, int64_t row)
{
	switch (width)
	{
		case 0:
			return 0;
		case 1:
			return ((const uint8_t *) codes)[row];
		case 2:
			return ((const uint16_t *) codes)[row];
		case 4:
			return ((const uint32_t *) codes)[row];
		default:
			return ((const uint64_t *) codes)[row];
	}
}

HS_INLINE HsWord
hs_column_word(const HsColumn *column, int64_t row)
{
	uint64_t code = hs_code_at(column->codes, column->width, row);

	return (HsWord) ((uint64_t) column->base +
					 (column->dictionary ? column->dictionary[code] : code));
}

HS_INLINE bool
hs_column_is_null(const HsColumn *column, int64_t row)
{
	return column->nulls && column->nulls[row];
}

/* Do the segment's bounds show that no row passes the stage's ranges? */
HS_INLINE bool
hs_stage_skips(const HsStage *stage, const HsSegment *segment)
{
	for (int pc = 1; pc < stage->ninstructions && stage->code[pc].op != HS_OP_PROBE; pc++)
	{
		const HsInstruction *range = &stage->code[pc];

		if (range->op == HS_OP_KEEP_RANGE && (segment->columns[range->column].max < range->imm ||
											  segment->columns[range->column].min > range->imm2))
			return true;
	}
	return false;
}

#endif
