/*
 * The file that carries the model over a restart. Neither function raises an error.
 */
#ifndef HS_MONITOR_MODEL_FILE_H
#define HS_MONITOR_MODEL_FILE_H

#include "model/model.h"

/* Fills a fresh model. A file that cannot be read is set aside, with one line in the log. */
extern void hs_model_file_load(HsModel *model);
extern bool hs_model_file_save(const HsModel *model);

#endif
