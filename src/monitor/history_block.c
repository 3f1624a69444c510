/*
 * The history's format.
 *
 * Applications and dashboards repeat themselves, so a block stores how each measurement differs
 * from a guess, a column at a time, and leaves the rest to zstd. The guess for its kind is what
 * followed the last two kinds before; for a number, it is that of the kind's previous run. Sizes
 * are exact, and times are steps on a logarithmic scale.
 *
 * One routine both writes and reads, so the two cannot disagree. Any change to what it does needs a
 * new VERSION, and must still read the earlier ones.
 */
#include "postgres.h"

#include <endian.h>
#include <zstd.h>

#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "monitor/files.h"
#include "monitor/history_block.h"

#define MAGIC "HSHIST\r\n"
#define VERSION 1
#define ZSTD_LEVEL 9

/* Half a step is just under 1%. Step 0 is for zero, and this one for 1.0. */
#define STEP 1.0195
#define STEP_OF_ONE 2000
#define LAST_STEP 6000

#define CONTEXTS 8191

/* Little-endian. Every version begins with these fields. */
typedef struct Header
{
	char magic[8];
	uint32 checksum; /* of all that follows it */
	uint32 version;
	uint32 size; /* of the zstd frame */
	uint32 count;
} Header;

/* The numbers, in the order in which they are stored. */
enum
{
	ROWS,
	BYTES,
	BYTES_MOVED,
	WORK,
	POSTGRES_MS,
	CPU_MS,
	CUDA_MS,
	ESTIMATED_MS,
	CACHED_MS,
	ACTUAL_MS,
	NUMBERS
};

/* Where each part of an entry stands in a row. */
static const int id_columns[] = {1, 10};
static const int word_columns[] = {2, 3, 8, 9};
static const int number_columns[NUMBERS] = {4, 5, 12, 11, 13, 14, 15, 6, 16, 7};

static int64
to_step(double value)
{
	if (!(value > 0))
		return 0;
	return (int64) fmax(1, fmin(STEP_OF_ONE + rint(log(value) / log(STEP)), LAST_STEP));
}

static double
from_step(int64 step)
{
	if (step <= 0)
		return 0;

	/* Rounded, so as not to show digits that were never kept. */
	double value = pow(STEP, (double) (Min(step, LAST_STEP) - STEP_OF_ONE));
	double scale = pow(10, 4 - floor(log10(value)));

	return rint(value * scale) / scale;
}

HsEntry
hs_entry_from_row(const HsRow *row)
{
	TimestampTz at = DatumGetTimestampTz(row->values[0]);
	HsEntry entry = {.at_ms = at / 1000 - (at % 1000 < 0)};

	for (int i = 0; i < HS_ENTRY_COLUMNS; i++)
		entry.kind.nulls |= (int64) row->nulls[i] << i;
	for (size_t i = 0; i < lengthof(id_columns); i++)
		if (!row->nulls[id_columns[i]])
			entry.kind.ids[i] = DatumGetInt64(row->values[id_columns[i]]);
	for (size_t i = 0; i < lengthof(word_columns); i++)
	{
		const char *word =
			row->nulls[word_columns[i]] ? "" : TextDatumGetCString(row->values[word_columns[i]]);

		if (strlcpy(entry.kind.words[i], word, sizeof(*entry.kind.words)) >=
			sizeof(*entry.kind.words))
			ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
					errmsg("value \"%s\" is too long for the history", word));
	}
	for (int i = 0; i < NUMBERS; i++)
	{
		Datum value = row->values[number_columns[i]];

		if (!row->nulls[number_columns[i]])
			entry.numbers[i] = i < WORK ? DatumGetInt64(value) : to_step(DatumGetFloat8(value));
	}
	return entry;
}

HsRow
hs_entry_to_row(const HsEntry *entry)
{
	HsRow row = {.count = HS_ENTRY_COLUMNS, .values = {TimestampTzGetDatum(entry->at_ms * 1000)}};

	for (int i = 0; i < HS_ENTRY_COLUMNS; i++)
		row.nulls[i] = entry->kind.nulls >> i & 1;
	for (size_t i = 0; i < lengthof(id_columns); i++)
		row.values[id_columns[i]] = Int64GetDatum(entry->kind.ids[i]);
	for (size_t i = 0; i < lengthof(word_columns); i++)
		row.values[word_columns[i]] = CStringGetTextDatum(entry->kind.words[i]);
	for (int i = 0; i < NUMBERS; i++)
		row.values[number_columns[i]] = i < WORK ? Int64GetDatum(entry->numbers[i])
												 : Float8GetDatum(from_step(entry->numbers[i]));
	return row;
}

typedef struct Coder
{
	bool is_reading;
	bool has_failed;
	StringInfoData plain; /* when writing, only the column at hand */
	ZSTD_CCtx *compressor;
	ZSTD_outBuffer compressed;
} Coder;

/* A value's difference from the guess: its sign in the lowest bit, then seven bits to a byte. */
static void
code(Coder *coder, int64 *value, int64 guess)
{
	StringInfo plain = &coder->plain;
	uint64 bits = 0;

	if (!coder->is_reading)
	{
		uint64 difference = (uint64) *value - (uint64) guess;

		for (bits = difference << 1 ^ -(difference >> 63); bits >= 0x80; bits >>= 7)
			appendStringInfoCharMacro(plain, (char) (bits | 0x80));
		appendStringInfoCharMacro(plain, (char) bits);
		return;
	}
	for (int shift = 0, byte = 0x80; byte & 0x80; shift += 7)
	{
		coder->has_failed |= plain->cursor == plain->len || shift > 63;
		if (coder->has_failed)
			break;
		byte = (uint8) plain->data[plain->cursor++];
		bits |= (uint64) (byte & 0x7f) << shift;
	}
	*value = (int64) ((uint64) guess + (bits >> 1 ^ -(bits & 1)));
}

/* Flushing gives each column entropy tables of its own. */
static void
end_column(Coder *coder, ZSTD_EndDirective how)
{
	ZSTD_inBuffer input = {coder->plain.data, coder->plain.len, 0};

	if (coder->is_reading)
		return;
	coder->has_failed |=
		ZSTD_compressStream2(coder->compressor, &coder->compressed, &input, how) != 0;
	resetStringInfo(&coder->plain);
}

static void
code_new_kind(Coder *coder, HsEntryKind *kind, const HsEntryKind *before)
{
	for (size_t i = 0; i < lengthof(kind->ids); i++)
		code(coder, &kind->ids[i], before->ids[i]);
	code(coder, &kind->nulls, 0);
	for (size_t i = 0; i < lengthof(kind->words); i++)
		for (size_t at = 0; at < sizeof(*kind->words) - 1; at++)
		{
			int64 letter = (uint8) kind->words[i][at];

			code(coder, &letter, 0);
			kind->words[i][at] = (char) letter;
			if (letter == 0)
				break;
		}
}

typedef struct NumberedKind
{
	HsEntryKind kind;
	int64 number;
} NumberedKind;

/* Numbers the kinds from 1, in order of appearance. */
static void
number_kinds(const HsEntry *entries, int count, int64 *numbers)
{
	HASHCTL layout = {.keysize = sizeof(HsEntryKind),
					  .entrysize = sizeof(NumberedKind),
					  .hcxt = CurrentMemoryContext};
	HTAB *kinds = hash_create("history kinds", 64, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	for (int i = 0; i < count; i++)
	{
		bool found;
		NumberedKind *kind = hash_search(kinds, &entries[i].kind, HASH_ENTER, &found);

		if (!found)
			kind->number = hash_get_num_entries(kinds);
		numbers[i] = kind->number;
	}
}

/* The sequence of kinds. 0 stands for the expected one, and -1 for one not seen before. */
static void
code_sequence(Coder *coder, int64 *numbers, int count)
{
	int64 *followers = palloc0(CONTEXTS * sizeof(int64));
	int64 nkinds = 0;

	for (int i = 0; i < count && !coder->has_failed; i++)
	{
		int64 *expected =
			&followers[i < 2 ? 0 : (numbers[i - 1] * 127 + numbers[i - 2]) % CONTEXTS];
		int64 symbol = numbers[i] == *expected ? 0 : numbers[i] > nkinds ? -1 : numbers[i];

		code(coder, &symbol, 0);
		numbers[i] = *expected = symbol == 0 ? *expected : symbol == -1 ? ++nkinds : symbol;
		coder->has_failed |= numbers[i] < 1 || numbers[i] > nkinds;
	}
	end_column(coder, ZSTD_e_flush);
}

static int64
guess_number(int number, const HsEntry *entry, const HsEntry *previous)
{
	const int64 *now = entry->numbers;
	const int64 *then = previous->numbers;

	if (number == BYTES && then[ROWS] > 0)
		return (int64) ((__int128) then[BYTES] * now[ROWS] / then[ROWS]);

	/* The estimate of the algorithm that ran is also in that algorithm's own column. */
	for (int other = POSTGRES_MS; other <= CUDA_MS; other++)
		if ((number == ESTIMATED_MS || number == CACHED_MS) && then[number] > 0 &&
			then[number] == then[other])
			return now[other];
	if (number == ACTUAL_MS && now[ESTIMATED_MS] > 0)
		return now[ESTIMATED_MS];
	return then[number];
}

static void
code_entries(Coder *coder, HsEntry *entries, int count)
{
	static const HsEntry none;
	int64 *numbers = palloc0(count * sizeof(int64));
	const HsEntry **latest = palloc0((count + 1) * sizeof(HsEntry *)); /* by kind */
	const HsEntry **previous = palloc(count * sizeof(HsEntry *));      /* by entry */

	if (!coder->is_reading)
		number_kinds(entries, count, numbers);
	code_sequence(coder, numbers, count);
	if (coder->has_failed)
		return;

	for (int i = 0; i < count; i++)
	{
		previous[i] = latest[numbers[i]] ? latest[numbers[i]] : &none;
		latest[numbers[i]] = &entries[i];
		if (previous[i] == &none)
			code_new_kind(coder, &entries[i].kind, i > 0 ? &entries[i - 1].kind : &none.kind);
		else
			entries[i].kind = previous[i]->kind;
	}
	end_column(coder, ZSTD_e_flush);

	for (int i = 0; i < count; i++)
		code(coder, &entries[i].at_ms, i > 0 ? entries[i - 1].at_ms : 0);
	for (int number = 0; number < NUMBERS; number++)
	{
		end_column(coder, ZSTD_e_flush);
		for (int i = 0; i < count; i++)
			code(coder, &entries[i].numbers[number],
				 guess_number(number, &entries[i], previous[i]));
	}
	end_column(coder, ZSTD_e_end);
}

/* No byte of an entry takes more than two. */
static size_t
largest_plain_size(int count)
{
	return 2 * sizeof(HsEntry) * count;
}

static MemoryContext
enter_scratch_memory(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "history block", ALLOCSET_DEFAULT_SIZES));
}

static uint32
block_checksum(const char *block, size_t frame_size)
{
	size_t skipped = offsetof(Header, version);

	return hs_checksum(block + skipped, sizeof(Header) - skipped + frame_size);
}

void
hs_block_append(StringInfo file, const HsEntry *entries, int count)
{
	size_t room = ZSTD_compressBound(largest_plain_size(count));

	enlargeStringInfo(file, (int) (sizeof(Header) + room));

	char *block = file->data + file->len;
	MemoryContext caller = enter_scratch_memory();
	Coder coder = {.compressed = {block + sizeof(Header), room, 0}};

	initStringInfo(&coder.plain);
	coder.compressor = ZSTD_createCCtx();
	if (coder.compressor == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	PG_TRY();
	{
		ZSTD_CCtx_setParameter(coder.compressor, ZSTD_c_compressionLevel, ZSTD_LEVEL);
		ZSTD_CCtx_setParameter(coder.compressor, ZSTD_c_windowLog, 17);
		code_entries(&coder, unconstify(HsEntry *, entries), count);
	}
	PG_FINALLY();
	{
		ZSTD_freeCCtx(coder.compressor);
	}
	PG_END_TRY();
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	if (coder.has_failed)
		elog(ERROR, "could not compress measurements");

	Header header = {MAGIC, 0, htole32(VERSION), htole32(coder.compressed.pos), htole32(count)};

	memcpy(block, &header, sizeof(header));
	header.checksum = block_checksum(block, coder.compressed.pos);
	memcpy(block, &header, sizeof(header));
	file->len += (int) (sizeof(header) + coder.compressed.pos);
}

static bool
decode(const char *frame, size_t size, HsEntry *entries, int count)
{
	MemoryContext caller = enter_scratch_memory();
	Coder coder = {.is_reading = true, .plain.data = palloc(largest_plain_size(count))};

	size = ZSTD_decompress(coder.plain.data, largest_plain_size(count), frame, size);
	coder.plain.len = ZSTD_isError(size) ? 0 : (int) size;
	memset(entries, 0, count * sizeof(HsEntry));
	code_entries(&coder, entries, count);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	return !coder.has_failed;
}

HsBlockState
hs_block_read(StringInfo file, HsEntry *entries, int *count)
{
	const char *block = file->data + file->cursor;
	size_t left = file->len - file->cursor;
	Header header = {0};

	*count = 0;
	memcpy(&header, block, Min(left, sizeof(header)));

	size_t size = le32toh(header.size);
	uint32 stored = le32toh(header.count);

	if (sizeof(header) + size > left || memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0 ||
		header.checksum != block_checksum(block, size))
	{
		const char *next = memmem(block + 1, left - 1, MAGIC, sizeof(header.magic));

		file->cursor = next ? (int) (next - file->data) : file->len;
		return HS_BLOCK_DAMAGED;
	}
	file->cursor += (int) (sizeof(header) + size);
	if (le32toh(header.version) > VERSION)
		return HS_BLOCK_TOO_NEW;
	if (stored > HS_BLOCK_ENTRIES || !decode(block + sizeof(header), size, entries, (int) stored))
		return HS_BLOCK_DAMAGED;
	*count = (int) stored;
	return HS_BLOCK_WHOLE;
}
