/*
 * Integers of two words, for both back ends.
 *
 * A wide integer is high * 2^64 + low with both words signed. So a narrow integer is already a
 * wide one with high = 0, and wide integers sort, group and join as a pair of ordinary words.
 */
#ifndef HS_ENGINE_WIDE_H
#define HS_ENGINE_WIDE_H

#include "engine/stage.h"

typedef __int128 HsWide;
typedef unsigned __int128 HsUnsignedWide;

/* Wide integers stay below this in magnitude, so that the sum of two cannot wrap. */
#define HS_WIDE_LIMIT ((HsWide) 1 << 126)

HS_INLINE HsWide
hs_wide(HsWord low, HsWord high)
{
	return (HsWide) (((HsUnsignedWide) high << 64) + (HsUnsignedWide) low);
}

HS_INLINE HsWord
hs_wide_high(HsWide value)
{
	return (HsWord) ((uint64_t) (value >> 64) + ((HsWord) value < 0));
}

HS_INLINE bool
hs_wide_fits(HsWide value)
{
	return value < HS_WIDE_LIMIT && value > -HS_WIDE_LIMIT;
}

HS_INLINE HsWide
hs_wide_checked(HsWide value, HsFault *fault)
{
	if (!hs_wide_fits(value))
		*fault = HS_FAULT_OVERFLOW;
	return value;
}

HS_INLINE HsWide
hs_wide_multiply(HsWide a, HsWide b, HsFault *fault)
{
	HsUnsignedWide x = a < 0 ? -(HsUnsignedWide) a : (HsUnsignedWide) a;
	HsUnsignedWide y = b < 0 ? -(HsUnsignedWide) b : (HsUnsignedWide) b;
	HsUnsignedWide small = x < y ? x : y;
	HsUnsignedWide large = x < y ? y : x;
	HsUnsignedWide low = (HsUnsignedWide) (uint64_t) small * (uint64_t) large;
	HsUnsignedWide high =
		(HsUnsignedWide) (uint64_t) small * (uint64_t) (large >> 64) + (low >> 64);

	if (small >> 64 != 0 || high >> 62 != 0)
		*fault = HS_FAULT_OVERFLOW;
	return (HsWide) ((HsUnsignedWide) a * (HsUnsignedWide) b);
}

#endif
