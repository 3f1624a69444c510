/*
 * libFuzzer's way into the history's files. Every checksum is 0 here and nothing is compressed, so
 * that mutations reach our own decoder. The rest stands in for the server's memory contexts.
 */
#include "postgres.h"

#include <assert.h>
#include <zstd.h>

#include "utils/memutils.h"

#include "monitor/files.h"
#include "monitor/history_block.h"

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size);

MemoryContext CurrentMemoryContext;
static void *chunks[16];
static size_t nchunks;

void *
palloc(Size size)
{
	assert(nchunks < lengthof(chunks));
	return chunks[nchunks++] = malloc(size);
}

void *
palloc0(Size size)
{
	return memset(palloc(size), 0, size);
}

MemoryContext
AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size minContextSize,
							  Size initBlockSize, Size maxBlockSize)
{
	return NULL;
}

void
MemoryContextDelete(MemoryContext context)
{
	while (nchunks > 0)
		free(chunks[--nchunks]);
}

uint32
hs_checksum(const void *data, size_t size)
{
	return 0;
}

size_t
ZSTD_decompress(void *plain, size_t room, const void *frame, size_t size)
{
	if (size > room)
		return (size_t) -1;
	memcpy(plain, frame, size);
	return size;
}

int
LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)
{
	static HsEntry entries[HS_BLOCK_ENTRIES];
	StringInfoData file = {.data = (char *) data, .len = (int) size};

	while (file.cursor < file.len)
	{
		int before = file.cursor;
		int count;

		hs_block_read(&file, entries, &count);
		assert(file.cursor > before && file.cursor <= file.len);
		assert(count >= 0 && count <= HS_BLOCK_ENTRIES);
		for (int i = 0; i < count; i++)
			for (size_t word = 0; word < lengthof(entries->kind.words); word++)
				assert(memchr(entries[i].kind.words[word], 0, sizeof(*entries->kind.words)));
	}
	return 0;
}
