/*
 * libFuzzer's way into the model file, past its checksum. A model that is accepted must be fit to
 * decide, to learn, and to be written and read again.
 */
#include <assert.h>

#include "../unit/simulation.h"
#include "model/archive.h"

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size);

int
LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)
{
	static Sim sim;

	if (sim.model == NULL)
		sim = sim_create(SIM_DEFAULTS, true, 1);
	if (!hs_archive_read(sim.model, data, size))
		return 0; /* and the model is fresh again */

	gsl_rng_set(sim.random, 1);
	for (int i = 0; i < 8; i++)
	{
		SimQuery query = sim_mixed_query(&sim, 4);
		SimOutcome outcome = sim_run(&sim, &query);

		assert(outcome.algorithm < HS_ALGORITHMS && isfinite(outcome.ms));
	}

	unsigned char *written = malloc(hs_archive_write(sim.model, NULL));

	size = hs_archive_write(sim.model, written);
	hs_model_init(sim.model, SIM_DEFAULTS);
	assert(hs_archive_read(sim.model, written, size));
	free(written);
	hs_model_init(sim.model, SIM_DEFAULTS);
	return 0;
}
