/*
 * The pipeline kernel: runs a whole stage, from the source's columns to the sink's records.
 *
 * The grid is persistent, and its warps are independent. Each takes a strip of rows, and interprets
 * the program over one tile of it at a time, with the registers in shared memory. Every branch of
 * the interpreter is decided by a vote or by the program alone, so a warp's lanes stay on the same
 * step and all of them reach every collective.
 */
#include "groups.cuh"
#include "probe.cuh"

extern __shared__ hs::Cell dynamic_shared[];

namespace hs
{
namespace
{

constexpr int MAX_HOT_GROUPS = 8;

template <int WIDTH>
HS_DEVICE void
load_words(HsColumn column, const Vector &rows, Mask wanted, Vector *result)
{
	column.width = WIDTH;

	auto load_all = [&]
	{
		HS_FOR_ITEMS(i)
		{
			result->words[i] = has(wanted, i) ? hs_column_word(&column, rows.words[i]) : 0;
		}
	};

	/* Without a test between them, all of a lane's loads are in flight at once. */
	if (column.dictionary) /* NOLINT(bugprone-branch-clone) */
		load_all();
	else
		load_all();
}

HS_DEVICE Vector
load(const Tile &tile, const HsColumn *described, Operand row)
{
	HsColumn column = *described;
	Vector rows = tile.read(row);
	Mask wanted = tile.alive & ~rows.nulls;
	Vector result;

	result.nulls = rows.nulls;
	if (column.nulls)
	{
		HS_FOR_ITEMS(i)
		{
			result.nulls |= (Mask) (has(wanted, i) ? column.nulls[rows.words[i]] : 0) << i;
		}
	}
	switch (column.width)
	{
		case 0:
			load_words<0>(column, rows, wanted, &result);
			break;
		case 1:
			load_words<1>(column, rows, wanted, &result);
			break;
		case 2:
			load_words<2>(column, rows, wanted, &result);
			break;
		case 4:
			load_words<4>(column, rows, wanted, &result);
			break;
		default:
			load_words<8>(column, rows, wanted, &result);
	}
	return result;
}

/* A word operation is short, so it is unrolled over the items. */
template <int OP, int NARGS>
HS_DEVICE void
apply_to_words(Tile &tile, const Step &step, const HsInstruction *instruction)
{
	Vector args[HS_MAX_ARGS] = {};
	Vector result = {};

#pragma unroll
	for (int arg = 0; arg < NARGS; arg++)
	{
		args[arg] = tile.read(step.args[arg]);
		result.nulls |= args[arg].nulls;
	}
	HS_FOR_ITEMS(i)
	{
		if (has(tile.alive & ~result.nulls, i))
			result.words[i] =
				hs_apply(OP, instruction, tile.program->pool, args[0].words[i], args[1].words[i],
						 args[2].words[i], args[3].words[i], &tile.fault);
	}
	tile.write(step.result, result);
}

template <int OP, int NARGS>
HS_DEVICE void
apply_to_text(Tile &tile, const Step &step, const HsInstruction *instruction)
{
	Mask nulls = 0;

#pragma unroll
	for (int arg = 0; arg < NARGS; arg++)
		nulls |= tile.nulls(step.args[arg]);
	HS_FOR_BITS(item, tile.alive & ~nulls)
	{
		HsWord args[HS_MAX_ARGS] = {};

#pragma unroll
		for (int arg = 0; arg < NARGS; arg++)
			args[arg] = tile.word(step.args[arg], item);
		tile.cell(step.result, item) = (Cell) hs_apply(OP, instruction, tile.program->pool, args[0],
													   args[1], args[2], args[3], &tile.fault);
	}
	tile.null_bits(step.result) = (uint8_t) nulls;
}

/* The operations that look at NULLs themselves. */
HS_DEVICE Vector
apply_logic(const Tile &tile, const Step &step)
{
	Vector a = tile.read(step.args[0]);

	if (step.op == HS_OP_IS_NULL)
		return Vector::from_bits(a.nulls, 0);

	Vector b = tile.read(step.args[1]);

	if (step.op == HS_OP_AND)
		return Vector::from_bits(a.is_true() & b.is_true(),
								 (a.nulls | b.nulls) & ~(a.is_false() | b.is_false()));
	if (step.op == HS_OP_OR)
		return Vector::from_bits(a.is_true() | b.is_true(),
								 (a.nulls | b.nulls) & ~(a.is_true() | b.is_true()));

	Vector c = tile.read(step.args[2]);
	Mask first = a.is_true();

	HS_FOR_ITEMS(i) c.words[i] = has(first, i) ? b.words[i] : c.words[i];
	c.nulls = (b.nulls & first) | (c.nulls & ~first);
	return c;
}

HS_DEVICE Mask
in_range(const Vector &values, int64_t min, int64_t max)
{
	Mask mask = 0;

	HS_FOR_ITEMS(i) mask |= (Mask) (values.words[i] >= min && values.words[i] <= max) << i;
	return mask & ~values.nulls;
}

/* The items whose first sort key comes after the threshold's. */
HS_DEVICE Mask
past_threshold(const Tile &tile, Operand operand, const Cell *threshold)
{
	SortKey key = tile.program->top_key;
	Mask nulls = tile.nulls(operand);

	if (field_is_null(threshold, key.field))
		return key.nulls_first ? ~nulls : 0;

	Mask past = key.nulls_first ? 0 : nulls;
	HsWord limit = (HsWord) threshold[key.field.word];

	HS_FOR_BITS(item, tile.alive & ~nulls)
	{
		int order = hs_key_compare(tile.word(operand, item), limit, key.field.kind);

		past |= (Mask) (key.descending ? order < 0 : order > 0) << item;
	}
	return past;
}

/* Appends the whole tile or, if there is no room, none of it; those items stay alive. */
HS_DEVICE void
append_records(const PipelineArguments &arguments, Tile &tile, int64_t sequence)
{
	unsigned voters[ITEMS];
	unsigned count = 0;

	HS_FOR_ITEMS(i)
	{
		voters[i] = __ballot_sync(ALL_LANES, has(tile.alive, i));
		count += __popc(voters[i]);
	}

	uint32_t first = lane_number() == 0 ? reserve_records(arguments, count) : 0;

	first = __shfl_sync(ALL_LANES, first, 0);
	if (first == NO_RECORD)
		return;
	HS_FOR_ITEMS(i)
	{
		if (has(tile.alive, i))
		{
			Cell *record =
				arguments.records.at(first + __popc(voters[i] & ((1U << lane_number()) - 1)));

			if (tile.program->first_nulls > 0)
				record[0] = place_of(sequence, tile.first_row + i * WARP);
			tile.write_outputs(record, i);
		}
		first += __popc(voters[i]);
	}
	tile.alive = 0;
}

/* Runs a step that always goes on to the next. */
HS_DEVICE void
compute(Tile &tile, const Step &step, const HsInstruction *instruction)
{
	switch (step.op)
	{
#define HS_WORD_CASE(name, nargs)                                                                  \
	case HS_OP_##name:                                                                             \
		return apply_to_words<HS_OP_##name, nargs>(tile, step, instruction);
#define HS_TEXT_CASE(name, nargs)                                                                  \
	case HS_OP_##name:                                                                             \
		return apply_to_text<HS_OP_##name, nargs>(tile, step, instruction);
		HS_WORD_OPS(HS_WORD_CASE)
		HS_TEXT_OPS(HS_TEXT_CASE)
		default:
			tile.write(step.result, apply_logic(tile, step));
	}
}

constexpr int BETWEEN_TILES = -1;

/* Ends a launch by the clock, since a step over long strings can cost a million short ones. */
class Timer
{
  public:
	/* The whole warp calls this before each step. */
	HS_DEVICE bool expired()
	{
		return ++steps_ % STEPS_PER_LOOK == 0 && __any_sync(ALL_LANES, ticks() - start_ > LIMIT);
	}

  private:
	static constexpr unsigned STEPS_PER_LOOK = 64;
	static constexpr unsigned LIMIT = 1 << 15; /* around 20 ms */

	static HS_DEVICE unsigned ticks()
	{
		return (unsigned) (clock64() >> 10);
	}

	unsigned start_ = ticks();
	unsigned steps_ = 0;
};

/* Runs a tile from step `pc`. Returns BETWEEN_TILES at its end, or else the step to resume at. */
HS_DEVICE int
run_tile(const PipelineArguments &arguments, const GroupCache &cache, const Segment *segment,
		 Tile &tile, int pc, Timer &timer)
{
	const Program &program = *tile.program;
	const HsColumn *source = arguments.columns + segment->first_column;

	while (!timer.expired())
	{
		Step step = program.steps[pc];
		const HsInstruction *instruction = &program.instructions[pc++];

		switch (step.op)
		{
			case HS_OP_LOAD:
			case HS_OP_KEEP_RANGE:
			{
				bool held = step.op == HS_OP_LOAD && step.input != 0;
				const HsColumn *columns = held ? program.joins[step.input].table.columns : source;
				Vector values = load(tile, &columns[step.column], step.args[0]);

				if (step.op == HS_OP_LOAD)
				{
					tile.write(step.result, values);
					continue;
				}
				tile.alive &= in_range(values, instruction->imm, instruction->imm2);
				break;
			}
			case HS_OP_KEEP:
				tile.alive &= tile.read(step.args[0]).is_true();
				break;
			case HS_OP_KEEP_TOP:
				if (arguments.threshold)
					tile.alive &= ~past_threshold(tile, step.args[0], arguments.threshold);
				break;
			case HS_OP_PROBE:
			case STEP_FIND:
				start_join(tile, step, program.joins[step.input]);
				if (step.op == STEP_FIND)
					continue;
				break;
			case STEP_NEXT:
				next_candidates(tile, step, program.joins[step.input]);
				break;
			case HS_OP_MATCH:
				if (!judge_candidates(tile, step, program.joins[step.input]))
					break;
				pc = program.joins[step.input].next_step;
				continue;
			case STEP_AGAIN:
				if (any_candidates(tile, step.args[0]))
					pc = program.joins[step.input].next_step;
				continue;
			case STEP_SINK:
				if (program.sink == HS_SINK_AGGREGATE)
					add_to_groups(arguments, cache, tile);
				else
					append_records(arguments, tile, segment->sequence);
				if (__any_sync(ALL_LANES, tile.alive != 0))
					return pc - 1;
				continue;
			case STEP_END:
				return BETWEEN_TILES;
			default:
				compute(tile, step, instruction);
				continue;
		}
		/* Only the steps that drop rows come here. */
		if (!__any_sync(ALL_LANES, tile.alive != 0))
			pc = step.jump;
	}
	return pc;
}

/* Takes a new strip if need be, and finds the live rows of its first tile. False if none is left.
 */
HS_DEVICE bool
start_tile(const PipelineArguments &arguments, Strip &strip, Tile &tile)
{
	if (strip.first >= strip.end)
	{
		unsigned number = lane_number() == 0 ? atomicAdd(&arguments.progress->next_strip, 1U) : 0;

		number = __shfl_sync(ALL_LANES, number, 0);
		if (number >= arguments.nstrips)
			return false;
		strip = arguments.strips[number];
	}

	const uint8_t *visible = arguments.segments[strip.segment].visible;

	tile.alive = 0;
	HS_FOR_ITEMS(i)
	{
		uint32_t row = strip.first + i * WARP + lane_number();

		tile.alive |= (Mask) (row < strip.end && (!visible || visible[row])) << i;
	}
	return true;
}

/* A lane's NULL bits share a word with other lanes', hence the barriers. */
HS_DEVICE void
copy_slots(Cell *to, const Cell *from, unsigned words)
{
	__syncwarp();
	for (unsigned i = lane_number(); i < words; i += WARP)
		to[i] = from[i];
	__syncwarp();
}

__global__ void
__launch_bounds__(PIPELINE_THREADS, 4)
	run_pipeline(const __grid_constant__ PipelineArguments arguments)
{
	const Program *program = arguments.program;
	unsigned slot_words = program->slots * (unsigned) SLOT_WORDS;
	SavedWarp *saved = &arguments.saved_warps[warp_number()];
	Cell *saved_slots = arguments.saved_slots + (size_t) warp_number() * slot_words;
	Cell *shared_slots = dynamic_shared + arguments.cache.words + threadIdx.x / WARP * slot_words;
	Tile tile = {program, arguments.slots_are_shared ? shared_slots : saved_slots, 0, 0,
				 HS_FAULT_NONE};
	GroupCache cache(arguments, dynamic_shared);
	Strip strip = arguments.resuming ? saved->strip : Strip{0, 0, 0};
	int pc = arguments.resuming ? saved->step : BETWEEN_TILES;
	Timer timer;

	if (program->sink == HS_SINK_AGGREGATE)
		cache.clear();
	if (pc != BETWEEN_TILES)
	{
		tile.alive = saved->alive[lane_number()];
		if (arguments.slots_are_shared)
			copy_slots(shared_slots, saved_slots, slot_words);
	}

	while (pc != BETWEEN_TILES || start_tile(arguments, strip, tile))
	{
		tile.first_row = strip.first + lane_number();
		pc =
			run_tile(arguments, cache, &arguments.segments[strip.segment], tile, max(pc, 0), timer);
		if (pc != BETWEEN_TILES)
			break;
		strip.first += TILE_ROWS;
	}

	if (pc != BETWEEN_TILES)
	{
		saved->alive[lane_number()] = (uint8_t) tile.alive;
		if (arguments.slots_are_shared)
			copy_slots(saved_slots, shared_slots, slot_words);
		arguments.progress->suspended = 1;
	}
	__syncwarp(); /* every lane has read what lane 0 now overwrites */
	if (lane_number() == 0)
	{
		saved->strip = strip;
		saved->step = pc;
	}
	if (program->sink == HS_SINK_AGGREGATE)
		cache.flush(&tile.fault);
	if (tile.fault != HS_FAULT_NONE)
		arguments.progress->fault = tile.fault;
}

/* Half of the cache's memory is for hot groups. */
GroupCacheShape
shape_cache(const Program &program, uint32_t words)
{
	uint32_t accumulators = program.accumulator_words;
	uint32_t entry = GroupCache::entry_words(program);
	uint32_t hot_entry = entry + accumulators * WARP;
	uint32_t most = program.nkeys == 0 ? 1 : UINT32_MAX;
	GroupCacheShape shape;

	shape.hot = std::min({words / 2 / hot_entry, (uint32_t) MAX_HOT_GROUPS, most});
	/* Each entry also has up to four slots of half a word. */
	shape.capacity =
		std::min(shape.hot + (words - shape.hot * hot_entry) / (entry + accumulators + 2), most);
	shape.bits = bit_length(std::max(shape.capacity, 1U) * 2 - 1);
	shape.words = GroupCache::first_entry(shape.bits) + shape.hot * hot_entry +
				  (shape.capacity - shape.hot) * (entry + accumulators);
	return shape;
}

} // namespace

void
prepare_pipeline(const Device &device)
{
	HS_CHECK(cudaFuncSetAttribute(run_pipeline, cudaFuncAttributeMaxDynamicSharedMemorySize,
								  (int) device.shared_bytes));
}

PipelineShape
shape_pipeline(const Device &device, const Program &program)
{
	PipelineShape shape = {};
	size_t slot_bytes = program.slots * SLOT_WORDS * sizeof(Cell) * PIPELINE_WARPS;
	int blocks = 0;

	if (program.sink == HS_SINK_AGGREGATE)
		shape.cache = shape_cache(program, device.shared_bytes / 8 / sizeof(Cell));
	shape.shared_bytes = shape.cache.words * sizeof(Cell);
	shape.slots_are_shared = shape.shared_bytes + slot_bytes < device.shared_bytes / 2;
	if (shape.slots_are_shared)
		shape.shared_bytes += slot_bytes;
	HS_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, run_pipeline, PIPELINE_THREADS,
														   shape.shared_bytes));

	/* The saved slots must leave most of the memory for data. */
	size_t affordable = device.limit / 16 / std::max<size_t>(slot_bytes, 1);

	shape.blocks =
		std::max<size_t>(std::min<size_t>(blocks * device.multiprocessors, affordable), 1);
	return shape;
}

void
launch_pipeline(Stream &stream, const PipelineShape &shape, unsigned blocks,
				const PipelineArguments &arguments)
{
	stream.launch(run_pipeline, blocks, PIPELINE_THREADS, shape.shared_bytes, arguments);
}

} // namespace hs
