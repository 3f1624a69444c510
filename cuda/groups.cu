/*
 * Passes over all groups: when the table grows, and at the end.
 */
#include "join.cuh"
#include "pipeline.h"

namespace hs
{
namespace
{

__global__ void
index_records(Records records, uint32_t count, GroupIndex index)
{
	HS_FOR_EACH(number, count)
	{
		Cell hash = records.at(number)[0];
		uint64_t slot = home_slot(hash, index.bits);

		while (hash != 0 && atomicCAS(&index.slots[slot], 0, hash << 32 | (number + 1)) != 0)
			slot = next_slot(slot, index.bits);
	}
}

__global__ void
finish_sums(const Program *program, Records records, uint32_t count, Progress *progress)
{
	HS_FOR_EACH(number, count)
	{
		for (int i = 0; i < program->naggregates; i++)
		{
			Accumulator accumulator = program->accumulators[i];
			Cell *words = records.at(number) + program->first_accumulator + accumulator.offset;

			if (accumulator.op != HS_AGG_SUM)
				continue;

			HsWide sum = (HsWide) ((HsUnsignedWide) words[1] << 64 | words[0]);

			if (!hs_wide_fits(sum) ||
				(accumulator.words == 3 && words[2] != (sum < 0 ? ~Cell{0} : 0)))
				progress->fault = HS_FAULT_OVERFLOW;
			words[1] = (Cell) hs_wide_high(sum);
		}
	}
}

} // namespace

void
index_groups(Stream &stream, Records records, uint32_t count, GroupIndex groups)
{
	stream.launch_over(index_records, count, records, count, groups);
}

void
finish_groups(Stream &stream, const Program *program, Records records, uint32_t count,
			  Progress *progress)
{
	stream.launch_over(finish_sums, count, program, records, count, progress);
}

} // namespace hs
