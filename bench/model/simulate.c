/*
 * The three-way choice on a SIMULATED device, and the real time that an estimate and a refit take.
 */
#include <stdio.h>
#include <time.h>

#include "../../test/unit/simulation.h"
#include "model/estimate.h"

#define SHAPES 30
#define QUERIES 2000
#define FIRST 200
#define SEEDS 20

static const char *const choosers[] = {"adaptive",        "least_squares", "spline",
									   "always postgres", "always cpu",    "always cuda"};

static double
microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static void
compare_choosers(double device_slowness)
{
	printf("\nsimulated device, %gx the usual time: model quality, first %d and the rest\n",
		   device_slowness, FIRST);
	for (int chooser = 0; chooser < 3 + HS_ALGORITHMS; chooser++)
	{
		double ideal[2] = {0};
		double ours[2] = {0};

		for (int seed = 1; seed <= SEEDS; seed++)
		{
			Sim sim = sim_create((HsParameters){chooser % 3, 16, 10, 128}, true, seed);

			sim.load[HS_CUDA] = device_slowness;
			if (chooser == HS_ADAPTIVE)
				sim_train(&sim, 2e5);
			for (int i = 0; i < QUERIES; i++)
			{
				SimQuery query = sim_mixed_query(&sim, SHAPES);

				ideal[i >= FIRST] += sim_true_ms(&sim, &query, sim_fastest(&sim, &query));
				ours[i >= FIRST] +=
					chooser < 3 ? sim_run(&sim, &query).ms : sim_true_ms(&sim, &query, chooser - 3);
			}
			sim_destroy(&sim);
		}
		printf("  %-16s %6.1f%% %6.1f%%\n", choosers[chooser], 100 * ideal[0] / ours[0],
			   100 * ideal[1] / ours[1]);
	}
}

static void
follow_load_steps(void)
{
	Sim sim = sim_create(SIM_DEFAULTS, true, 1);

	sim_train(&sim, 2e5);
	printf("\nsimulated device: the last decision to expect the wrong algorithm after a step\n");
	for (int step = 0; step < 3; step++)
	{
		int last_wrong = 0;

		sim.load[HS_CUDA] = step == 1 ? 12 : 1;
		for (int i = 1; i <= (step == 1 ? 50 : QUERIES); i++)
		{
			SimQuery query = sim_query(1 + i % 8, 1e6);

			if (sim_preview(&sim, &query).algorithm != sim_fastest(&sim, &query))
				last_wrong = i;
			sim_run(&sim, &query);
		}
		if (step > 0)
			printf("  to %2gx: %d\n", sim.load[HS_CUDA], last_wrong);
	}
	sim_destroy(&sim);
}

static void
time_the_model(int method)
{
	Sim sim = sim_create((HsParameters){method, 16, 10, 128}, true, 1);
	HsOption options[QUERIES];
	volatile double sink;

	for (int i = 0; i < QUERIES; i++)
	{
		SimQuery query = sim_mixed_query(&sim, SHAPES);
		HsWorkload stage;

		sim_force(&sim, query, HS_CPU, false);
		sim_node(&query, &stage);
		options[i] = hs_option(&stage, HS_CPU, &sim.conditions);
	}

	double start = microseconds();

	for (int i = 0; i < 500 * QUERIES; i++)
		sink = hs_estimate(sim.model, &options[i % QUERIES]).ms;
	(void) sink;

	double estimated = microseconds();

	for (int i = 0; i < QUERIES; i++)
	{
		HsCurve curve = sim.model->curves[HS_JOIN][HS_CPU];

		curve.formula = hs_priors[HS_CPU];
		curve.fitted_at = 0;
		hs_curve_refit(&curve, &sim.model->parameters);
	}
	printf("%-14s an estimate takes %.3f us, and a refit %.1f us\n", choosers[method],
		   (estimated - start) / (500 * QUERIES), (microseconds() - estimated) / QUERIES);
	sim_destroy(&sim);
}

int
main(void)
{
	for (int method = HS_ADAPTIVE; method <= HS_SPLINE; method++)
		time_the_model(method);
	compare_choosers(1);
	compare_choosers(8);
	follow_load_steps();
	return 0;
}
