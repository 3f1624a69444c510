/*
 * The model as a sequence of numbers, for its file.
 */
#ifndef HS_MODEL_ARCHIVE_H
#define HS_MODEL_ARCHIVE_H

#include <stddef.h>

#include "model/model.h"

#define HS_ARCHIVE_VERSION 1

/* Returns the number of bytes; with a NULL buffer it only counts them. */
extern size_t hs_archive_write(const HsModel *model, unsigned char *buffer);

/* Fills a freshly initialised model. Refuses anything malformed, and leaves the model fresh. */
extern bool hs_archive_read(HsModel *model, const unsigned char *buffer, size_t size);

#endif
