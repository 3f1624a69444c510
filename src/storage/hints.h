/*
 * The formats that tables' numeric columns were found to need, so that it is found out only once.
 */
#ifndef HS_STORAGE_HINTS_H
#define HS_STORAGE_HINTS_H

#include "utils/rel.h"

#include "storage/format.h"

/* Widens *format by what is known of the column. */
extern void hs_hint_apply(Relation relation, AttrNumber attnum, HsFormat *format);
extern void hs_hint_learn(Relation relation, AttrNumber attnum, HsFormat needed);

#endif
