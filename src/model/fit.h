/*
 * The three ways to fit a function to a curve's newest `count` samples.
 */
#ifndef HS_MODEL_FIT_H
#define HS_MODEL_FIT_H

#include "model/curve.h"

extern void hs_formula_terms(HsPoint point, double terms[HS_TERMS]);

/* Each leaves the function as it was if GSL fails. */
extern void hs_fit_formula(HsCurve *curve, int count);
extern void hs_fit_polynomial(HsCurve *curve, int count);
extern void hs_fit_spline(HsCurve *curve, int count);

#endif
