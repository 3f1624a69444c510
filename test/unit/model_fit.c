/*
 * Curves, the quality measures and the archive.
 */
#include "model/archive.h"
#include "simulation.h"
#include "unit.h"

static HsCurve curve;

static bool
near(double value, double expected, double tolerance)
{
	return fabs(value - expected) <= tolerance * fabs(expected);
}

static void
add(const HsParameters *parameters, double rows, double ms)
{
	hs_curve_add(&curve, parameters, (HsSample){{rows, rows, 0, 1}, ms, ms, 1});
}

TEST(training_ends_at_itl_and_refits_come_every_rcr)
{
	HsParameters parameters = {HS_LEAST_SQUARES, .rcr = 3, .itl = 5, .rbs = 8};

	hs_curve_init(&curve, HS_CPU);
	for (int added = 1; added <= 3000; added++)
	{
		add(&parameters, added, 1);
		CHECK(hs_curve_is_trained(&curve, &parameters) == (added >= 5));
		CHECK(!isnan(hs_curve_by_size_ms(&curve, 1)) == (added >= 5));
		CHECK(curve.recomputations == (added < 5 ? 0 : 1 + (added - 5) / 3));
		CHECK(hs_curve_samples(&curve, &parameters) == (added < 8 ? added : 8));
	}
}

TEST(least_squares_recovers_a_parabola)
{
	HsParameters parameters = {HS_LEAST_SQUARES, 1, 10, 128};

	hs_curve_init(&curve, HS_CPU);
	for (int i = 1; i <= 20; i++)
		add(&parameters, i * 5e5, 2 + 3 * i + 0.5 * i * i);
	CHECK(near(hs_curve_by_size_ms(&curve, 40 * 5e5), 2 + 120 + 800, 1e-4));
}

TEST(spline_follows_a_bend_and_goes_on_straight)
{
	HsParameters parameters = {HS_SPLINE, 1, 10, 128};

	hs_curve_init(&curve, HS_CPU);
	for (int i = 0; i < 12; i++)
		add(&parameters, 1000 << i, sqrt(1000 << i));
	for (int i = 1; i < 11; i++)
	{
		CHECK(near(hs_curve_by_size_ms(&curve, 1000 << i), sqrt(1000 << i), 1e-6));
		CHECK(near(hs_curve_by_size_ms(&curve, (1000 << i) - 0.001), sqrt(1000 << i), 1e-5));
		CHECK(near(hs_curve_by_size_ms(&curve, 1500 << i), sqrt(1500 << i), 0.01));
	}
	CHECK(near(hs_curve_by_size_ms(&curve, 3e7) - hs_curve_by_size_ms(&curve, 2e7),
			   hs_curve_by_size_ms(&curve, 2e7) - hs_curve_by_size_ms(&curve, 1e7), 1e-9));
}

TEST(the_ring_forgets_what_is_older_than_rbs)
{
	for (int method = HS_ADAPTIVE; method <= HS_SPLINE; method++)
	{
		HsParameters parameters = {method, 4, 4, 16};

		hs_curve_init(&curve, HS_CPU);
		for (int i = 0; i < 140; i++)
			add(&parameters, 1e6 * (1 + i % 4), (i < 100 ? 1 : 5) * (1 + i % 4));
		CHECK(near(method == HS_ADAPTIVE ? hs_curve_adaptive_ms(&curve, (HsPoint){2e6, 2e6, 0, 1})
										 : hs_curve_by_size_ms(&curve, 2e6),
				   10, 0.03));
	}
}

TEST(the_formula_is_found_far_from_its_prior_despite_outliers)
{
	HsParameters parameters = SIM_DEFAULTS;

	hs_curve_init(&curve, HS_CUDA);
	for (int i = 0; i < 128; i++)
	{
		double rows = 100 << i % 17;

		add(&parameters, rows, (3 + rows * 2e-5) * (i % 20 == 7 ? 1e6 : i % 20 == 13 ? 1e-6 : 1));
	}
	CHECK(near(hs_curve_adaptive_ms(&curve, (HsPoint){200, 200, 0, 1}), 3, 0.15));
	CHECK(near(hs_curve_adaptive_ms(&curve, (HsPoint){5e6, 5e6, 0, 1}), 103, 0.15));
}

TEST(constant_repeated_and_wild_samples_give_positive_estimates)
{
	static const double values[] = {0, -1, 1e-300, 1, 1, 1, 1e6, 1e300, NAN, INFINITY};

	for (int seed = 0; seed < 60; seed++)
	{
		Sim sim = sim_create((HsParameters){seed % 3, 1 + seed % 4, 1 + seed % 5, 5 + seed}, true,
							 seed + 1);
		unsigned long kinds = 1 + seed % 10;

		for (int i = 0; i < 300; i++)
		{
			SimQuery query = sim_query(4 * (i % 3), values[gsl_rng_uniform_int(sim.random, kinds)]);

			for (int algorithm = 0; algorithm < HS_ALGORITHMS; algorithm++)
			{
				query.ms[algorithm] = values[gsl_rng_uniform_int(sim.random, kinds)];
				query.moved[algorithm] = values[gsl_rng_uniform_int(sim.random, kinds)];
			}
			sim_force(&sim, query, i / 3 % HS_ALGORITHMS, false);
			sim_run(&sim, &query);

			HsDecision decision = sim_preview(&sim, &query);

			for (int algorithm = 0; i > 60 && algorithm < HS_ALGORITHMS; algorithm++)
				CHECK(decision.estimated_ms[algorithm] > 0 &&
					  isfinite(decision.estimated_ms[algorithm]));
		}
		sim_destroy(&sim);
	}
}

TEST(the_measures_follow_their_definitions)
{
	HsQuality quality = {.running_ms = 1000, .overhead_ms = 100};

	hs_quality_add_estimate(&quality, 12, 10);
	hs_quality_add_estimate(&quality, 6, 10);
	hs_quality_add_estimate(&quality, NAN, 10);
	CHECK(near(hs_quality_measures(&quality).estimation_error_pct, 30, 1e-9));
	CHECK(isnan(hs_quality_measures(&quality).hit_rate_pct));
	CHECK(isnan(hs_quality_measures(&quality).model_quality_pct));

	hs_quality_add_audit(&quality, HS_CPU, (double[]){100, 10, 20});
	hs_quality_add_audit(&quality, HS_CPU, (double[]){5, 10, NAN});

	HsMeasures measures = hs_quality_measures(&quality);

	CHECK(measures.hit_rate_pct == 50);
	CHECK(near(measures.model_quality_pct, 100.0 * 15 / 22, 1e-9));
	CHECK(near(measures.speed_increase_pct, 100.0 * (105 - 22) / 105, 1e-9));
	CHECK(near(measures.speed_increase_over_best_fixed_pct, -10, 1e-9));
	CHECK(measures.slowdown_p99 == 2);
}

static unsigned char *
archive_after_a_workload(Sim *sim, int queries, size_t *size)
{
	for (int i = 0; i < queries; i++)
	{
		SimQuery query = sim_mixed_query(sim, 30);

		sim_run(sim, &query);
	}
	*size = hs_archive_write(sim->model, NULL);

	unsigned char *bytes = malloc(*size);

	CHECK(hs_archive_write(sim->model, bytes) == *size);
	return bytes;
}

TEST(an_archive_gives_back_the_same_estimates)
{
	Sim before = sim_create(SIM_DEFAULTS, true, 1);
	Sim after = sim_create(SIM_DEFAULTS, true, 1);
	size_t size;
	unsigned char *bytes = archive_after_a_workload(&before, 20000, &size);

	CHECK(hs_archive_read(after.model, bytes, size));
	for (int i = 0; i < HS_OPERATORS; i++)
		CHECK(hs_quality_measures(&before.model->quality[i]).model_quality_pct ==
			  hs_quality_measures(&after.model->quality[i]).model_quality_pct);
	for (int i = 0; i < 500; i++)
	{
		SimQuery query = sim_mixed_query(&before, 40);

		for (int algorithm = 0; algorithm < HS_ALGORITHMS; algorithm++)
			CHECK(sim_preview(&before, &query).estimated_ms[algorithm] ==
				  sim_preview(&after, &query).estimated_ms[algorithm]);
	}
	free(bytes);
	sim_destroy(&before);
	sim_destroy(&after);
}

TEST(a_damaged_archive_is_refused_or_still_gives_estimates)
{
	Sim sim = sim_create(SIM_DEFAULTS, true, 1);
	size_t size;
	unsigned char *bytes = archive_after_a_workload(&sim, 100, &size);

	for (int i = 0; i < 300; i++)
	{
		size_t at = gsl_rng_uniform_int(sim.random, size);
		unsigned char flip = 1 + gsl_rng_uniform_int(sim.random, 255);
		SimQuery query = sim_mixed_query(&sim, 30);

		hs_model_init(sim.model, SIM_DEFAULTS);
		CHECK(!hs_archive_read(sim.model, bytes, at));
		CHECK(sim.model->curves[0][HS_CPU].added == 0);
		bytes[at] ^= flip;
		hs_archive_read(sim.model, bytes, size);
		bytes[at] ^= flip;
		sim_run(&sim, &query);
		CHECK(sim_preview(&sim, &query).estimated_ms[HS_CPU] > 0);
	}
	free(bytes);
	sim_destroy(&sim);
}
