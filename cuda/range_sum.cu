/*
 * Counts and sums, of columns or of products of two, over rows in ranges: the commonest scan, and
 * one that only memory bandwidth should limit.
 *
 * The host reads each segment's bounds. It turns ranges into tests on the codes, drops those that
 * every row passes, and proves that nothing can overflow. So the kernel works in 32 bits, on four
 * rows a load, and loads nothing more for four rows that have all failed.
 */
#include "accumulate.cuh"
#include "pipeline.h"

namespace hs
{
namespace
{

constexpr int MAX_TESTS = 8;
constexpr int MAX_SUMS = 4;
constexpr int QUADS = 4; /* for each lane */
constexpr uint32_t SCAN_TILE_ROWS = QUADS * 4 * WARP;
constexpr int SCAN_THREADS = 256;
constexpr int SCAN_BLOCKS = 4; /* on a multiprocessor */

/* So that the sum of a lane's rows of one tile fits in a word. */
constexpr HsWide MAX_TERM = INT64_MAX / (QUADS * 4);

struct Codes
{
	const void *codes;
	uint32_t width;
};

struct Test
{
	Codes column;
	uint32_t low; /* passes if code - low <= span */
	uint32_t span;
};

struct Term
{
	Codes factors[2];
	int64_t bases[2];
	bool product; /* then both factors fit in 32 bits */
};

struct Scan
{
	int ntests;
	Test tests[MAX_TESTS];
	Term terms[MAX_SUMS];
};

/* Where the totals go. */
struct Totals
{
	Cell *sums[MAX_SUMS];
	Cell *count;
	int nsums;
};

/* A lane's rows of a tile: quad q is the four from first + q * 4 * WARP. Bit 4q + i is its row i.
 */
struct Lane
{
	uint32_t first;
	unsigned alive;

	/* Chunks are padded to 16 bytes, so a quad with one real row can be read whole. */
	HS_DEVICE void load(Codes column, uint32_t (&codes)[QUADS * 4]) const
	{
		uint4 loaded[QUADS] = {};

#pragma unroll
		for (int q = 0; q < QUADS; q++)
		{
			uint32_t quad = (alive >> 4 * q & 15) != 0 ? first / 4 + q * WARP : UINT32_MAX;

			if (column.width == 4 && quad != UINT32_MAX)
				loaded[q] = __ldg((const uint4 *) column.codes + quad);
			if (column.width == 2 && quad != UINT32_MAX)
			{
				uint2 halves = __ldg((const uint2 *) column.codes + quad);

				loaded[q].x = halves.x;
				loaded[q].y = halves.y;
			}
			if (column.width == 1 && quad != UINT32_MAX)
				loaded[q].x = __ldg((const uint32_t *) column.codes + quad);
		}
		if (column.width == 4)
			unpack<32>(loaded, codes);
		else if (column.width == 2)
			unpack<16>(loaded, codes);
		else
			unpack<8>(loaded, codes);
	}

	template <int BITS>
	static HS_DEVICE void unpack(const uint4 (&loaded)[QUADS], uint32_t (&codes)[QUADS * 4])
	{
#pragma unroll
		for (int i = 0; i < QUADS * 4; i++)
		{
			uint32_t words[4] = {loaded[i / 4].x, loaded[i / 4].y, loaded[i / 4].z,
								 loaded[i / 4].w};

			codes[i] = words[i % 4 * BITS / 32] >> (i % 4 * BITS % 32) & UINT32_MAX >> (32 - BITS);
		}
	}

	HS_DEVICE void keep(const Test &test)
	{
		uint32_t codes[QUADS * 4];

		load(test.column, codes);
#pragma unroll
		for (int i = 0; i < QUADS * 4; i++)
			if (codes[i] - test.low > test.span)
				alive &= ~(1U << i);
	}

	HS_DEVICE int64_t sum(const Term &term) const
	{
		uint32_t a[QUADS * 4];
		uint32_t b[QUADS * 4];
		int64_t total = 0;

		load(term.factors[0], a);
		if (!term.product)
		{
#pragma unroll
			for (int i = 0; i < QUADS * 4; i++)
				if (alive >> i & 1)
					total += a[i];
			return total + __popc(alive) * term.bases[0];
		}

		uint32_t base_a = (uint32_t) term.bases[0];
		uint32_t base_b = (uint32_t) term.bases[1];

		load(term.factors[1], b);
#pragma unroll
		for (int i = 0; i < QUADS * 4; i++)
			if (alive >> i & 1)
				total += (int64_t) (int32_t) (a[i] + base_a) * (int32_t) (b[i] + base_b);
		return total;
	}
};

HS_DEVICE unsigned
rows_before(uint32_t first, uint32_t end)
{
	unsigned mask = 0;

#pragma unroll
	for (int q = 0; q < QUADS; q++)
	{
		uint32_t row = first + q * 4 * WARP;

		mask |= (row >= end ? 0 : (1U << min(end - row, 4U)) - 1) << 4 * q;
	}
	return mask;
}

/* A lane's running sum, as the sums of the low and high halves of its parts: neither can wrap. */
struct SplitSum
{
	Cell low;
	long long high;
};

template <int SUMS>
__global__ void
__launch_bounds__(SCAN_THREADS, SUMS == 1 ? SCAN_BLOCKS : SCAN_BLOCKS - 1)
	sum_ranges(const Strip *strips, uint32_t nstrips, const Scan *scans,
			   const __grid_constant__ Totals totals)
{
	SplitSum sums[SUMS] = {};
	Cell count = 0;

	for (uint32_t number = warp_number(); number < nstrips;
		 number += gridDim.x * SCAN_THREADS / WARP)
	{
		Strip strip = strips[number];
		const Scan &scan = scans[strip.segment];

		for (uint32_t first = strip.first; first < strip.end; first += SCAN_TILE_ROWS)
		{
			Lane lane = {first + 4 * lane_number(), (1U << QUADS * 4) - 1};

			if (strip.end - first < SCAN_TILE_ROWS)
				lane.alive = rows_before(lane.first, strip.end);
			for (int i = 0; i < scan.ntests; i++)
				lane.keep(scan.tests[i]);
			count += __popc(lane.alive);
#pragma unroll
			for (int i = 0; i < SUMS; i++)
			{
				int64_t part = i < totals.nsums ? lane.sum(scan.terms[i]) : 0;

				sums[i].low += (uint32_t) part;
				sums[i].high += part >> 32;
			}
		}
	}

	count = warp_sum(count);
	if (lane_number() == 0 && totals.count && count != 0)
		atomicAdd(totals.count, count);
#pragma unroll
	for (int i = 0; i < SUMS; i++)
	{
		HsWide low = warp_sum(sums[i].low);
		HsWide high = warp_sum(sums[i].high);

		if (lane_number() == 0 && i < totals.nsums)
			add_words(totals.sums[i], 1, 2, Partial::of(high * (HsWide{1} << 32) + low));
	}
}

bool
is_product(const HsStage &stage, const HsInstruction &instruction)
{
	return (instruction.op == HS_OP_MUL || instruction.op == HS_OP_LOW_MUL) &&
		   is_source_word(stage.code[instruction.args[0]]) &&
		   is_source_word(stage.code[instruction.args[1]]);
}

bool
is_term(const HsStage &stage, const HsInstruction &instruction)
{
	return is_source_word(instruction) || is_product(stage, instruction);
}

/* Plans the scan of one segment. Each function returns false if the segment does not suit. */
class Planner
{
  public:
	Planner(const HsStage &stage, const HsWireColumns &used, const HsColumn *columns)
		: stage_(stage), used_(used), columns_(columns)
	{
	}

	bool plan(const Segment &segment)
	{
		int nsums = 0;
		Term unused;

		if (segment.visible && !add_test({{segment.visible, 1}, 1, 0}))
			return false;
		for (int pc = 1; pc < stage_.ninstructions; pc++)
		{
			const HsInstruction &instruction = stage_.code[pc];

			if (is_term(stage_, instruction)
					? !make_term(instruction, &unused)
					: instruction.op == HS_OP_KEEP_RANGE && !add_range(instruction))
				return false;
		}
		for (int i = 0; i < stage_.naggregates; i++)
			if (stage_.aggregates[i].op == HS_AGG_SUM)
				make_term(stage_.code[stage_.aggregates[i].arg], &scan.terms[nsums++]);
		return true;
	}

	Scan scan = {};

  private:
	const HsStage &stage_;
	const HsWireColumns &used_;
	const HsColumn *columns_;

	const HsColumn &column(const HsInstruction &instruction) const
	{
		return columns_[hs_wire_position(&used_, instruction.column)];
	}

	bool add_test(const Test &test)
	{
		if (scan.ntests == MAX_TESTS)
			return false;
		scan.tests[scan.ntests++] = test;
		return true;
	}

	bool add_range(const HsInstruction &range)
	{
		const HsColumn &values = column(range);
		int64_t low = std::max(range.imm, values.min);
		int64_t high = std::min(range.imm2, values.max);

		if (values.width > 4 || low > high ||
			(values.nulls && !add_test({{values.nulls, 1}, 0, 0})))
			return false;
		if (low == values.min && high == values.max)
			return true;
		return values.base <= low && span_of(values.base, high) <= UINT32_MAX &&
			   add_test({{values.codes, values.width},
						 (uint32_t) span_of(values.base, low),
						 (uint32_t) span_of(low, high)});
	}

	bool make_term(const HsInstruction &instruction, Term *term) const
	{
		HsWide largest = 1;

		term->product = instruction.op != HS_OP_LOAD;
		for (int i = 0; i < (term->product ? 2 : 1); i++)
		{
			const HsColumn &values =
				column(term->product ? stage_.code[instruction.args[i]] : instruction);
			HsWide magnitude = std::max({-(HsWide) values.min, (HsWide) values.max,
										 -(HsWide) values.base, (HsWide) values.base});

			if (values.width > 4 || values.nulls || (term->product && magnitude > INT32_MAX))
				return false;
			term->factors[i] = {values.codes, values.width};
			term->bases[i] = values.base;
			largest *= magnitude;
		}
		return largest <= MAX_TERM;
	}
};

} // namespace

bool
is_range_sum(const HsStage &stage)
{
	int nsums = 0;
	int ncounts = 0;

	if (stage.sink != HS_SINK_AGGREGATE || stage.ninputs > 1 || stage.noutputs > 0)
		return false;
	for (int pc = 1; pc < stage.ninstructions; pc++)
	{
		const HsInstruction &instruction = stage.code[pc];

		if (instruction.op == HS_OP_KEEP_RANGE
				? instruction.args[0] != 0
				: instruction.op != HS_OP_CONST && !is_term(stage, instruction))
			return false;
	}
	for (int i = 0; i < stage.naggregates; i++)
	{
		const HsAggregate &aggregate = stage.aggregates[i];

		if (aggregate.op > HS_AGG_SUM || aggregate.high != HS_NO_REG ||
			(aggregate.op == HS_AGG_SUM && !is_term(stage, stage.code[aggregate.arg])))
			return false;
		nsums += aggregate.op == HS_AGG_SUM;
		ncounts += aggregate.op == HS_AGG_COUNT_ROWS;
	}
	return nsums <= MAX_SUMS && ncounts <= 1;
}

void
run_range_sum(Stream &stream, const HsStage &stage, const Program &program, Batch *batch,
			  Cell *accumulators)
{
	HsWireColumns used;
	std::vector<Scan> scans;
	std::vector<Segment> taken;
	std::vector<Segment> left;
	Totals totals = {};

	hs_wire_columns(&stage, 0, &used);
	for (const Segment &segment : batch->segments)
	{
		Planner planner(stage, used, batch->columns.data() + segment.first_column);
		bool suits = planner.plan(segment);

		if (suits)
			scans.push_back(planner.scan);
		(suits ? taken : left).push_back(segment);
	}
	batch->segments = std::move(left);

	/* Counts of NULLs stay as they are, since these segments have none. */
	for (int i = 0; i < program.naggregates; i++)
		if (program.accumulators[i].op == HS_AGG_SUM)
			totals.sums[totals.nsums++] = accumulators + program.accumulators[i].offset;
		else if (program.accumulators[i].op == HS_AGG_COUNT_ROWS)
			totals.count = accumulators + program.accumulators[i].offset;

	constexpr size_t block_warps = SCAN_THREADS / WARP;
	bool one = totals.nsums <= 1;
	size_t blocks = (size_t) stream.device.multiprocessors * (one ? SCAN_BLOCKS : SCAN_BLOCKS - 1);
	Buffer<Strip> strips(stream, cut_into_strips(taken, SCAN_TILE_ROWS, blocks * block_warps * 4));
	Buffer<Scan> device_scans(stream, scans);

	stream.launch(one ? sum_ranges<1> : sum_ranges<MAX_SUMS>,
				  std::min(blocks, divide_up(strips.size(), block_warps)), SCAN_THREADS, 0,
				  strips.get(), strips.size(), device_scans.get(), totals);
}

} // namespace hs
