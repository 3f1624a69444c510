/*
 * One stage at work on the device: held inputs, then the source a batch at a time, then the result.
 */
#ifndef HS_CUDA_EXECUTION_H
#define HS_CUDA_EXECUTION_H

#include "pipeline.h"

namespace hs
{

class Execution
{
  public:
	/* `poll` is called between launches, and may throw. */
	Execution(Stream &stream, const HsStage &stage, Buffer<uint8_t> pool,
			  std::function<void()> poll);

	/* Every batch of the held inputs must come before the first of the source. */
	void consume(int input, Batch batch);

	/* The result, which is good for as long as this object is. */
	Selection finish();

	const std::vector<Field> &fields() const
	{
		return lowered_.fields;
	}

  private:
	void prepare();
	void run_pipeline(const Batch &batch);
	void read_progress(Progress *progress);
	void make_room();
	void resize(uint64_t capacity);
	void add_empty_group();
	void note_bounds(const Batch &batch);
	Buffer<uint32_t> sort() const;
	void prune();
	Records records() const;

	Stream &stream_;
	const HsStage stage_;
	Buffer<uint8_t> pool_;
	std::function<void()> poll_;
	std::vector<HeldInput> held_;

	Lowered lowered_ = {};
	Buffer<Program> program_;
	PipelineShape shape_ = {};
	Buffer<Progress> progress_;

	Buffer<Cell> words_; /* of the records */
	uint32_t stride_ = 0;
	uint32_t count_ = 0;
	uint32_t rescued_ = 0; /* records before this one point into no batch */
	uint64_t wanted_;      /* by a sort with a limit, its offset included */
	bool has_threshold_ = false;
	Cell last_place_ = 0;
	std::vector<Extent> key_bounds_; /* of each of the sort_columns */
	Buffer<Cell> group_slots_;
	int group_bits_ = 0;
	std::vector<Buffer<uint8_t>> strings_;
	Buffer<uint32_t> order_;
};

} // namespace hs

#endif
