/*
 * The proleptic Gregorian calendar, without branches, for both back ends.
 *
 * A day is counted from 2000-01-01, and a month from January of the year 0, which is 1 BC. Inside,
 * years begin in March, so that the leap day comes last, and are shifted to be positive.
 */
#ifndef HS_ENGINE_CALENDAR_H
#define HS_ENGINE_CALENDAR_H

#include "engine/stage.h"

#define HS_DAYS_PER_CYCLE 146097 /* of 400 years */
#define HS_SHIFT_MONTHS (12 * 400 * 12 - 2)
#define HS_SHIFT_DAYS (12 * HS_DAYS_PER_CYCLE + 730425)

/* Both functions are right, and so never decrease, from the year -4800 to past 700,000. */
#define HS_LAST_DAY (1 << 28)
#define HS_LAST_MONTH (1 << 23)

HS_INLINE HsWord
hs_month_of(HsWord day)
{
	uint32_t quarter_days = 4 * ((uint32_t) day + HS_SHIFT_DAYS) + 3;
	uint32_t century = quarter_days / HS_DAYS_PER_CYCLE;
	uint32_t in_century = quarter_days % HS_DAYS_PER_CYCLE | 3;
	uint32_t year = 100 * century + in_century / 1461;
	uint32_t in_year = in_century % 1461 / 4;

	return (int32_t) (12 * year + (5 * in_year + 2) / 153 - HS_SHIFT_MONTHS);
}

HS_INLINE HsWord
hs_first_day(HsWord month)
{
	uint32_t shifted = (uint32_t) month + HS_SHIFT_MONTHS;
	uint32_t year = shifted / 12;

	return (int32_t) (365 * year + year / 4 - year / 100 + year / 400 +
					  (153 * (shifted % 12) + 2) / 5 - HS_SHIFT_DAYS);
}

#endif
