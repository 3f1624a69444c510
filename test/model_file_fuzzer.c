/*
 * libFuzzer's entry point for the model file's reader. Whatever it accepts must be usable.
 */
#include <assert.h>

#include "model/archive.h"
#include "unit/simulation.h"

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size);

int
LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)
{
	static Sim sim;
	HsParameters parameters = {(int) (size / 8 % 3), 1, 10, 128};

	if (sim.model == NULL)
		sim = sim_create(parameters, true, 1);
	hs_model_init(sim.model, parameters);
	if (!hs_archive_read(sim.model, data, size))
		return 0;
	for (int shape = 0; shape < HS_OPERATORS; shape++)
	{
		SimQuery query = sim_query(shape, 1e5);

		sim_run(&sim, &query);
		assert(parameters.method != HS_ADAPTIVE || sim_preview(&sim, &query).favorite_ms > 0);
	}
	return 0;
}
