/*
 * One algorithm of one operator: a ring of measurements, and the function fitted to them.
 */
#ifndef HS_MODEL_CURVE_H
#define HS_MODEL_CURVE_H

#include <stdbool.h>
#include <stddef.h>

#include "model/parameters.h"
#include "model/workload.h"

#define HS_MIN_MS 1e-3
#define HS_MAX_MS 1e9
#define HS_MAX_SIZE 1e18

#define HS_TERMS 4
#define HS_POLYNOMIAL_TERMS 3
#define HS_MAX_KNOTS 16

/* A workload as one algorithm sees it. */
typedef struct HsPoint
{
	float rows;
	float work;
	float moved; /* bytes to move */
	float speed; /* as in HsConditions */
} HsPoint;

typedef struct HsSample
{
	HsPoint point;
	float ms;         /* as measured */
	float typical_ms; /* with the load and a known shape's factor divided out */
	float weight;
} HsSample;

/* ms = b0 + (b1 * moved + b2 * work + b3 * work * log10(1 + rows / 1e5)) / speed */
typedef struct HsFormula
{
	double b[HS_TERMS];
} HsFormula;

/* Piecewise cubic in the rows: c[i] is the polynomial in (rows - start[i]). */
typedef struct HsPiecewise
{
	int count;
	double start[HS_MAX_KNOTS];
	double c[HS_MAX_KNOTS][4];
} HsPiecewise;

typedef struct HsCurve
{
	HsAlgorithm algorithm;
	int64_t added; /* samples ever; the newest is ring[(added - 1) % HS_MAX_RBS] */
	int64_t fitted_at;
	int64_t recomputations;
	int64_t passed_over; /* decisions since it last ran, under the paper's methods */
	double largest_work;
	HsFormula formula;     /* adaptive */
	HsPiecewise piecewise; /* least_squares and spline */
	HsSample ring[HS_MAX_RBS];
} HsCurve;

/* A value within [low, high]; NaN becomes low. */
static inline double
hs_clamp(double value, double low, double high)
{
	return value > low ? (value < high ? value : high) : low;
}

extern HsPoint hs_point(const HsWorkload *workload, HsAlgorithm algorithm, double speed);

/* What `adaptive` assumes before any training. */
extern const HsFormula hs_priors[HS_ALGORITHMS];

extern void hs_curve_init(HsCurve *curve, HsAlgorithm algorithm);
extern int hs_curve_samples(const HsCurve *curve, const HsParameters *parameters);
extern const HsSample *hs_curve_sample(const HsCurve *curve, int age); /* 0 is the newest */
extern bool hs_curve_is_trained(const HsCurve *curve, const HsParameters *parameters);

/* Fits when training ends, and again after every RCR samples. */
extern void hs_curve_add(HsCurve *curve, const HsParameters *parameters, HsSample sample);
extern void hs_curve_refit(HsCurve *curve, const HsParameters *parameters);

/* Makes the paper's function match the ring again, as after a change of method. */
extern void hs_curve_fit_by_size(HsCurve *curve, const HsParameters *parameters);

extern double hs_formula_ms(const HsFormula *formula, HsPoint point);
extern double hs_curve_adaptive_ms(const HsCurve *curve, HsPoint point);
extern double hs_curve_by_size_ms(const HsCurve *curve, double rows); /* NaN while training */

/* A point of that size whose work and bytes per row are those usual in the ring. */
extern HsPoint hs_curve_typical_point(const HsCurve *curve, const HsParameters *parameters,
									  double rows, double speed);

#endif
