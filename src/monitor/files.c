/*
 * What the model's file and the history's files have in common.
 */
#include "postgres.h"

#include <endian.h>
#include <unistd.h>

#include "port/pg_crc32c.h"
#include "storage/fd.h"

#include "monitor/files.h"

bool
hs_replace_file(const char *path, const char *temporary, const void *data, size_t size)
{
	FILE *file = AllocateFile(temporary, PG_BINARY_W);

	if (file == NULL)
		return false;

	bool written = fwrite(data, size, 1, file) == 1;

	if (FreeFile(file) == 0 && written && durable_rename(temporary, path, DEBUG1) == 0)
		return true;

	int cause = errno;

	unlink(temporary);
	errno = cause;
	return false;
}

uint32
hs_checksum(const void *data, size_t size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, data, size);
	FIN_CRC32C(crc);
	return htole32(crc);
}
