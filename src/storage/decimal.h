/*
 * Between PostgreSQL's stored numeric and scaled integers. The stored form never changes, since
 * pg_upgrade keeps data files; reading it here needs no backend, and so can be done on any thread.
 */
#ifndef HS_STORAGE_DECIMAL_H
#define HS_STORAGE_DECIMAL_H

#include "engine/scalar.h"
#include "storage/format.h"

extern HsWide hs_power_of_ten(int exponent); /* 0 to HS_MAX_SCALE */

/* Writes the parts of each value, and widens *needed for any that does not fit the format. */
extern void hs_decimals_read(const char *const *values, int count, HsFormat format,
							 HsWord *const *parts, HsFormat *needed);

/* The narrowest format that holds a numeric. */
extern HsFormat hs_decimal_format(const char *value);

extern Datum hs_decimal_datum(HsWide value, int scale, int display);

#endif
