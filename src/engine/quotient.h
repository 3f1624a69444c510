/*
 * Division of decimals, by stock's rules, for both back ends.
 *
 * Stock gives a quotient at least 16 significant digits, which it judges from the leading digits of
 * the operands in base 10000, and rounds halves away from zero.
 */
#ifndef HS_ENGINE_QUOTIENT_H
#define HS_ENGINE_QUOTIENT_H

#include "engine/wide.h"

/* 10000 * the weight of the leading digit, plus that digit. Zero has neither. */
HS_INLINE int64_t
hs_leading_digit(HsWord value, int64_t scale)
{
	uint64_t rest = value < 0 ? -(uint64_t) value : (uint64_t) value;
	uint64_t unit = scale % 4 == 1 ? 10 : scale % 4 == 2 ? 100 : scale % 4 == 3 ? 1000 : 1;
	int64_t weight = -(scale / 4);

	if (rest < unit)
		return rest == 0 ? 0 : (weight - 1) * 10000 + (int64_t) (rest * (10000 / unit));
	for (rest /= unit; rest >= 10000; rest /= 10000)
		weight++;
	return weight * 10000 + (int64_t) rest;
}

/* The digits after the point that make 16 significant ones. */
HS_INLINE HsWord
hs_quotient_display(HsWord a, int64_t a_scale, HsWord b, int64_t b_scale)
{
	const int64_t bias = 100; /* of the weight, so that the division rounds down */
	int64_t difference = hs_leading_digit(a, a_scale) - hs_leading_digit(b, b_scale);

	return 16 - 4 * ((difference - 1 + bias * 10000) / 10000 - bias);
}

HS_INLINE HsWide
hs_times_power_of_ten(HsWide value, int64_t exponent, HsFault *fault)
{
	for (; exponent > 0 && value != 0 && *fault == HS_FAULT_NONE; exponent -= 18)
	{
		int64_t power = 1;

		for (int bit = 4; bit >= 0; bit--)
			power *= power * ((exponent < 18 ? exponent : 18) >> bit & 1 ? 10 : 1);
		value = hs_wide_multiply(value, power, fault);
	}
	return value;
}

HS_INLINE HsWide
hs_wide_divide(HsWide a, HsWide b, HsFault *fault)
{
	if (b == 0 || !hs_wide_fits(a))
		*fault = HS_FAULT_DIVISION;
	return b == 0 || !hs_wide_fits(a) ? 0 : a / b;
}

/* a * 10^shift / b, rounded to `display` places, and then as an integer at that scale. */
HS_INLINE HsWide
hs_quotient(HsWord a, HsWord b, HsWord display, int64_t shift, int64_t scale, HsFault *fault)
{
	HsFault found = b == 0 ? HS_FAULT_DIVISION : HS_FAULT_NONE;
	HsWide result = 0;

	if (a != 0 && (display > scale || display < 0 || display + shift < 0))
		found = HS_FAULT_OVERFLOW;
	else if (a != 0 && b != 0)
	{
		HsWide dividend = hs_times_power_of_ten(a, display + shift, &found);
		HsWide half = (a < 0) == (b < 0) ? b / 2 : -(b / 2);

		if (found == HS_FAULT_NONE)
			result = hs_times_power_of_ten((dividend + half) / b, scale - display, &found);
	}
	if (found != HS_FAULT_NONE)
		*fault = found;
	return result;
}

#endif
