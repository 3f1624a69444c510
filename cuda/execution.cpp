/*
 * Drives the kernels for one stage; see execution.h.
 */
#include "execution.h"

namespace hs
{

Execution::Execution(Stream &stream, const HsStage &stage, Buffer<uint8_t> pool,
					 std::function<void()> poll)
	: stream_(stream), stage_(stage), pool_(std::move(pool)), poll_(std::move(poll)),
	  held_(stage.ninputs),
	  wanted_(stage.sink == HS_SINK_SORT && stage.limit >= 0 ? (uint64_t) stage.limit + stage.offset
															 : UINT64_MAX)
{
}

Records
Execution::records() const
{
	return {words_.get(), stride_, (uint32_t) (words_.size() / stride_)};
}

/* The program depends on what building the joins finds out. */
void
Execution::prepare()
{
	JoinTable tables[HS_MAX_INPUTS] = {};

	if (lowered_.program)
		return;
	for (int input = 1; input < stage_.ninputs; input++)
	{
		tables[input] = held_[input].build(stream_, stage_, input);
		poll_();
	}
	lowered_ = lower(stage_, pool_.get(), tables);

	const Program &program = *lowered_.program;

	program_ = Buffer<Program>(stream_, 1);
	stream_.upload(program_.get(), &program,
				   offsetof(Program, instructions) + lowered_.steps * sizeof(HsInstruction));
	shape_ = shape_pipeline(stream_.device, program);
	progress_ = Buffer<Progress>::zeroed(stream_, 1);
	stride_ = program.first_accumulator + program.accumulator_words;

	/* Enough for every warp's first tile, within a small share of the memory. */
	resize(std::clamp<uint64_t>(stream_.device.limit / 64 / (stride_ * sizeof(Cell)), TILE_ROWS,
								(uint64_t) shape_.blocks * PIPELINE_WARPS * TILE_ROWS));
	key_bounds_.assign(lowered_.sort_columns.size(), EMPTY_EXTENT);
	if (is_range_sum(stage_))
		add_empty_group();
}

void
Execution::resize(uint64_t capacity)
{
	Buffer<Cell> words(stream_, capacity * stride_);

	stream_.copy(words.get(), words_.get(), (size_t) count_ * stride_ * sizeof(Cell));
	words_ = std::move(words);
	if (stage_.sink != HS_SINK_AGGREGATE)
		return;
	words = {};
	group_slots_ = {};
	group_bits_ = bit_length(capacity * 2 - 1);
	group_slots_ = Buffer<Cell>::zeroed(stream_, size_t{1} << group_bits_);
	index_groups(stream_, records(), count_, {group_slots_.get(), group_bits_});
}

/* The one group of an aggregate without keys, as it is over no rows. */
void
Execution::add_empty_group()
{
	const Program &program = *lowered_.program;
	std::vector<Cell> record(stride_);

	record[0] = KEYLESS_HASH;
	std::fill(record.begin() + 1, record.begin() + program.first_output, ~Cell{0});
	clear_accumulators(program, record.data() + program.first_accumulator, 1);
	stream_.upload(words_.get(), record.data(), stride_ * sizeof(Cell));
	count_ = 1;
	index_groups(stream_, records(), count_, {group_slots_.get(), group_bits_});
}

/* What the segments say of themselves spares the sort a pass over the records. */
void
Execution::note_bounds(const Batch &batch)
{
	for (const Segment &segment : batch.segments)
	{
		last_place_ |= place_of(segment.sequence, (uint32_t) segment.rows);
		for (size_t i = 0; i < key_bounds_.size(); i++)
			key_bounds_[i].widen(
				extent_of(batch.columns[segment.first_column + lowered_.sort_columns[i]]));
	}
}

Buffer<uint32_t>
Execution::sort() const
{
	if (count_ == 0)
		return {};
	if (lowered_.sort_keys.empty())
		return sort_by_place(stream_, records(), count_, last_place_);
	return sort_by_keys(stream_, records(), count_, lowered_.sort_keys, key_bounds_);
}

/* Keeps only the records that can still make the limit; the last becomes the threshold. */
void
Execution::prune()
{
	Buffer<uint32_t> order = sort();
	Buffer<Cell> kept(stream_, wanted_ * stride_);

	gather_records(stream_, {records(), order.get(), wanted_}, {kept.get(), stride_, 0});
	stream_.copy(words_.get(), kept.get(), kept.bytes());
	count_ = (uint32_t) wanted_;
	rescued_ = 0;
	has_threshold_ = !lowered_.sort_keys.empty();
}

void
Execution::make_room()
{
	uint64_t capacity = records().capacity;

	if (wanted_ < count_ / 2)
		prune();
	else if (capacity == MAX_RECORDS)
		throw StageFault{stage_.sink == HS_SINK_SORT ? HS_FAULT_LIMIT : HS_FAULT_DEVICE};
	else
		resize(std::min<uint64_t>(capacity * 2, MAX_RECORDS));
}

void
Execution::read_progress(Progress *progress)
{
	stream_.download(progress, progress_.get(), sizeof(*progress));
	if (progress->fault != HS_FAULT_NONE)
		throw StageFault{(HsFault) progress->fault};
}

void
Execution::run_pipeline(const Batch &batch)
{
	Buffer<Strip> strips(stream_, cut_into_strips(batch.segments, TILE_ROWS,
												  (uint64_t) shape_.blocks * PIPELINE_WARPS));
	size_t blocks =
		std::min<size_t>(shape_.blocks, divide_up<size_t>(strips.size(), PIPELINE_WARPS));
	Buffer<Segment> segments(stream_, batch.segments);
	Buffer<HsColumn> columns(stream_, batch.columns);
	Buffer<SavedWarp> saved_warps(stream_, blocks * PIPELINE_WARPS);
	Buffer<Cell> saved_slots(stream_, saved_warps.size() * lowered_.program->slots * SLOT_WORDS);
	PipelineArguments arguments = {};
	Progress progress = {};

	arguments.program = program_.get();
	arguments.strips = strips.get();
	arguments.nstrips = strips.size();
	arguments.segments = segments.get();
	arguments.columns = columns.get();
	arguments.cache = shape_.cache;
	arguments.progress = progress_.get();
	arguments.slots_are_shared = shape_.slots_are_shared;
	arguments.saved_warps = saved_warps.get();
	arguments.saved_slots = saved_slots.get();
	do
	{
		poll_();
		arguments.records = records();
		arguments.groups = {group_slots_.get(), group_bits_};
		arguments.threshold = has_threshold_ ? records().at(wanted_ - 1) : nullptr;
		progress = {count_, ~Cell{0}, progress.next_strip, 0, HS_FAULT_NONE};
		stream_.upload(progress_.get(), &progress, sizeof(progress));
		launch_pipeline(stream_, shape_, blocks, arguments);
		read_progress(&progress);
		count_ = (uint32_t) std::min(progress.requested, progress.first_refused);
		if (count_ < progress.requested)
			make_room();
		arguments.resuming = true;
	} while (progress.suspended);
}

void
Execution::consume(int input, Batch batch)
{
	if (input > 0)
	{
		held_[input].add(std::move(batch));
		return;
	}
	prepare();
	if (is_range_sum(stage_))
		run_range_sum(stream_, stage_, *lowered_.program, &batch,
					  words_.get() + lowered_.program->first_accumulator);
	if (batch.segments.empty() || wanted_ == 0)
		return;
	note_bounds(batch);
	run_pipeline(batch);
	if (wanted_ < count_ / 2)
		prune();

	/* The batch is about to go. A least or greatest string may have changed in any group. */
	bool text_aggregates = std::any_of(fields().begin() + stage_.noutputs, fields().end(),
									   [](Field field) { return field.kind != HS_WORD; });
	Buffer<uint8_t> strings = rescue_strings(stream_, records(), text_aggregates ? 0 : rescued_,
											 count_, fields(), batch.data);

	if (strings.get())
		strings_.push_back(std::move(strings));
	rescued_ = count_;
}

Selection
Execution::finish()
{
	prepare();
	if (stage_.sink != HS_SINK_AGGREGATE)
	{
		uint64_t end = std::min<uint64_t>(count_, wanted_);
		uint64_t first = std::min<uint64_t>(stage_.sink == HS_SINK_SORT ? stage_.offset : 0, end);

		order_ = sort();
		return {records(), order_.get() + first, end - first};
	}

	Progress progress;

	if (stage_.nkeys == 0 && count_ == 0)
		add_empty_group();
	group_slots_ = {};
	finish_groups(stream_, program_.get(), records(), count_, progress_.get());
	read_progress(&progress);
	if (count_ > 1)
		order_ = select_groups(stream_, records(), &count_);
	return {records(), order_.get(), count_};
}

} // namespace hs
