/*
 * The three ways to fit a function to a curve's samples.
 *
 * The adaptive formula is fitted to log(time) over log(coefficient), by Gauss-Newton steps. That
 * makes the errors relative and the coefficients positive. Huber weights bound the pull of an
 * outlier, and a penalty on moving from the last fit keeps whatever these samples say nothing
 * about, such as the slope when all of them are small.
 */
#include <math.h>

#include <gsl/gsl_errno.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_multifit.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_spline.h>

#include "model/fit.h"

#define FORMULA_STEPS 8
#define INERTIA 1.0      /* the last fit weighs as much as this many samples */
#define PRIOR_RANGE 1e4  /* a coefficient stays within this factor of its prior */
#define KNOT_SPACING 1.2 /* closer sizes share a knot, or their noise would swing the spline */

void
hs_formula_terms(HsPoint point, double terms[HS_TERMS])
{
	terms[0] = 1;
	terms[1] = (double) point.moved / point.speed;
	terms[2] = (double) point.work / point.speed;
	terms[3] = terms[2] * log10f(1 + point.rows / 1e5F);
}

static void
add_to_normal_equations(const HsFormula *formula, const HsSample *sample,
						double matrix[HS_TERMS][HS_TERMS], double gradient[HS_TERMS])
{
	double share[HS_TERMS];
	double fitted = 0;

	hs_formula_terms(sample->point, share);
	for (int i = 0; i < HS_TERMS; i++)
		fitted += share[i] *= formula->b[i];
	for (int i = 0; i < HS_TERMS; i++)
		share[i] /= fitted;

	double error = log(sample->typical_ms / fitted);
	double weight = sample->weight / hs_clamp(fabs(error), 1, INFINITY);

	for (int i = 0; i < HS_TERMS; i++)
	{
		gradient[i] += weight * share[i] * error;
		for (int j = 0; j <= i; j++)
			matrix[i][j] += weight * share[i] * share[j];
	}
}

void
hs_fit_formula(HsCurve *curve, int count)
{
	const HsFormula *prior = &hs_priors[curve->algorithm];
	HsFormula formula = curve->formula;

	for (int step = 0; step < FORMULA_STEPS; step++)
	{
		double matrix[HS_TERMS][HS_TERMS] = {0};
		double move[HS_TERMS];
		gsl_matrix_view a = gsl_matrix_view_array(matrix[0], HS_TERMS, HS_TERMS);
		gsl_vector_view x = gsl_vector_view_array(move, HS_TERMS);

		for (int i = 0; i < HS_TERMS; i++)
		{
			matrix[i][i] = INERTIA;
			move[i] = INERTIA * log(curve->formula.b[i] / formula.b[i]);
		}
		for (int age = 0; age < count; age++)
			add_to_normal_equations(&formula, hs_curve_sample(curve, age), matrix, move);
		if (gsl_linalg_cholesky_decomp1(&a.matrix) != GSL_SUCCESS ||
			gsl_linalg_cholesky_svx(&a.matrix, &x.vector) != GSL_SUCCESS)
			return;

		double longest = 0;

		for (int i = 0; i < HS_TERMS; i++)
		{
			longest = fmax(longest, fabs(move[i]));
			formula.b[i] = hs_clamp(formula.b[i] * exp(hs_clamp(move[i], -1, 1)),
									prior->b[i] / PRIOR_RANGE, prior->b[i] * PRIOR_RANGE);
		}
		if (longest < 0.01)
			break;
	}
	curve->formula = formula;
}

/* The samples' sizes in rising order, with their times. */
static void
sort_by_size(const HsCurve *curve, int count, double *rows, double *ms)
{
	for (int age = 0; age < count; age++)
	{
		rows[age] = hs_curve_sample(curve, age)->point.rows;
		ms[age] = hs_curve_sample(curve, age)->ms;
	}
	gsl_sort2(rows, 1, ms, 1, count);
}

void
hs_fit_polynomial(HsCurve *curve, int count)
{
	double rows[HS_MAX_RBS];
	double ms[HS_MAX_RBS];
	double powers[HS_MAX_RBS][HS_POLYNOMIAL_TERMS];
	double covariance[HS_POLYNOMIAL_TERMS * HS_POLYNOMIAL_TERMS];
	double chi_squared;
	HsPiecewise fit = {.count = 1};
	int terms = 0;

	/* No more terms than distinct sizes. GSL scales the columns itself. */
	sort_by_size(curve, count, rows, ms);
	for (int i = 0; i < count; i++)
	{
		terms += terms < HS_POLYNOMIAL_TERMS && (i == 0 || rows[i] > rows[i - 1]);
		for (int j = 0; j < HS_POLYNOMIAL_TERMS; j++)
			powers[i][j] = j == 0 ? 1 : powers[i][j - 1] * rows[i];
	}

	gsl_matrix_view x =
		gsl_matrix_view_array_with_tda(powers[0], count, terms, HS_POLYNOMIAL_TERMS);
	gsl_vector_view y = gsl_vector_view_array(ms, count);
	gsl_vector_view c = gsl_vector_view_array(fit.c[0], terms);
	gsl_matrix_view cov = gsl_matrix_view_array(covariance, terms, terms);
	gsl_multifit_linear_workspace *workspace = gsl_multifit_linear_alloc(count, terms);

	if (workspace != NULL && gsl_multifit_linear(&x.matrix, &y.vector, &c.vector, &cov.matrix,
												 &chi_squared, workspace) == GSL_SUCCESS)
		curve->piecewise = fit;
	gsl_multifit_linear_free(workspace);
}

/* Replaces sorted samples by the means of groups of like size; returns how many there are. */
static int
merge_into_knots(int count, double *rows, double *ms)
{
	double range = (rows[count - 1] + 1) / (rows[0] + 1);
	double spacing = fmax(KNOT_SPACING, pow(range, 1.0 / (HS_MAX_KNOTS - 2)));
	int knots = 0;

	for (int first = 0, end = 0; first < count; first = end, knots++)
	{
		double rows_sum = 0;
		double ms_sum = 0;

		for (; end < count && rows[end] + 1 <= (rows[first] + 1) * spacing; end++)
		{
			rows_sum += rows[end];
			ms_sum += ms[end];
		}
		rows[knots] = rows_sum / (end - first);
		ms[knots] = ms_sum / (end - first);
	}
	return knots;
}

/* A natural cubic spline, continued as a straight line past its last knot. */
void
hs_fit_spline(HsCurve *curve, int count)
{
	double rows[HS_MAX_RBS];
	double ms[HS_MAX_RBS];

	sort_by_size(curve, count, rows, ms);

	HsPiecewise fit = {.count = merge_into_knots(count, rows, ms)};

	if (fit.count == 1)
	{
		curve->piecewise = (HsPiecewise){.count = 1, .c = {{ms[0]}}};
		return;
	}

	gsl_spline *spline =
		gsl_spline_alloc(fit.count > 2 ? gsl_interp_cspline : gsl_interp_linear, fit.count);

	if (spline != NULL && gsl_spline_init(spline, rows, ms, fit.count) == GSL_SUCCESS)
	{
		for (int i = fit.count - 1; i >= 0; i--)
		{
			fit.start[i] = rows[i];
			fit.c[i][0] = ms[i];
			fit.c[i][1] = gsl_spline_eval_deriv(spline, rows[i], NULL);
			if (i == fit.count - 1)
				continue;
			fit.c[i][2] = gsl_spline_eval_deriv2(spline, rows[i], NULL) / 2;
			fit.c[i][3] = (fit.c[i + 1][2] - fit.c[i][2]) / (3 * (rows[i + 1] - rows[i]));
		}
		curve->piecewise = fit;
	}
	gsl_spline_free(spline);
}
