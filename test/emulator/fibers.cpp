/*
 * Runs a grid: one block after another, each thread on a fiber.
 *
 * A fiber is made with makecontext() once, and then kept for later blocks. Switching uses the
 * compiler's setjmp, since swapcontext() makes a system call.
 */
#include <cuda_runtime.h>

#include <memory>
#include <vector>

#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

__thread dim3 threadIdx, blockIdx, blockDim, gridDim;
alignas(16) thread_local unsigned long long dynamic_shared[emulator::SHARED_BYTES / 8];

namespace emulator
{
namespace
{

constexpr unsigned WARP = 32;
constexpr unsigned MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 256 << 10;

/* Where threads wait for each other: a warp's collective, or the block's barrier. */
struct Meeting
{
	unsigned arrived;
	unsigned round;
	int line;
	/* The last is the others ORed. A lane may be a round ahead of one that is still reading. */
	uint64_t values[2][WARP + 1];
};

struct Fiber
{
	void *jump[5];
	std::unique_ptr<char[]> stack;
	const void *stack_bottom;
	size_t stack_size;
	void *sanitizer_state;
	const Meeting *meeting; /* at which it waits for `round` to end */
	unsigned round;
	bool finished;
};

struct Block
{
	Fiber host;
	Fiber fibers[MAX_THREADS];
	Fiber *current;
	unsigned unfinished;
	Meeting warps[MAX_THREADS / WARP];
	Meeting all;
	const std::function<void()> *body;
	uint32_t random = 1;
};

__thread Block *block;

void fiber_main();

/* A fiber starts by a real context switch, whose record must outlive the stack that asks for it. */
__attribute__((noinline, no_sanitize("address", "thread"))) void
jump_to(Fiber &to, bool started)
{
	static __thread ucontext_t context;

	if (started)
		__builtin_longjmp(to.jump, 1);
	getcontext(&context);
	context.uc_stack = {to.stack.get(), 0, STACK_BYTES};
	context.uc_link = nullptr;
	makecontext(&context, fiber_main, 0);
	setcontext(&context);
}

void
arrive_on_fiber([[maybe_unused]] Fiber &fiber)
{
#ifdef __SANITIZE_ADDRESS__
	const void *bottom;
	size_t size;

	__sanitizer_finish_switch_fiber(fiber.sanitizer_state, &bottom, &size);
	if (!block->host.stack_bottom) /* the first switch is from the host's stack */
	{
		block->host.stack_bottom = bottom;
		block->host.stack_size = size;
	}
#endif
}

__attribute__((noinline, no_sanitize("address", "thread"))) void
switch_to(Fiber &to)
{
	Fiber &from = *block->current;
	bool started = to.stack || &to == &block->host;

	if (!started)
	{
		to.stack.reset(new char[STACK_BYTES]);
		to.stack_bottom = to.stack.get();
		to.stack_size = STACK_BYTES;
	}
	block->current = &to;
	if (__builtin_setjmp(from.jump) == 0)
	{
#ifdef __SANITIZE_ADDRESS__
		__sanitizer_start_switch_fiber(&from.sanitizer_state, to.stack_bottom, to.stack_size);
#elif defined(__SANITIZE_THREAD__)
		from.sanitizer_state = __tsan_get_current_fiber();
		__tsan_switch_to_fiber(started ? to.sanitizer_state : __tsan_create_fiber(0), 0);
#endif
		jump_to(to, started);
	}
	arrive_on_fiber(*block->current);
}

/* Goes on with the first thread from `number` that can. */
void
schedule(unsigned number)
{
	for (unsigned tried = 0; tried < blockDim.x; tried++, number++)
	{
		number = number < blockDim.x ? number : 0;

		Fiber &fiber = block->fibers[number];

		if (fiber.finished || (fiber.meeting && fiber.meeting->round == fiber.round))
			continue;
		threadIdx.x = number;
		fiber.meeting = nullptr;
		if (&fiber != block->current)
			switch_to(fiber);
		return;
	}
	if (block->unfinished > 0)
		die("some threads wait at a barrier or collective that others never reach");
	switch_to(block->host);
}

void
fiber_main()
{
	arrive_on_fiber(*block->current);
	for (;;)
	{
		(*block->body)();
		block->current->finished = true;
		block->unfinished--;
		schedule(threadIdx.x + 1);
	}
}

void
meet(Meeting &meeting, unsigned members, int line)
{
	if (meeting.arrived > 0 && meeting.line != line)
		die("threads meet at different barriers or collectives");
	meeting.line = line;
	block->current->meeting = &meeting;
	block->current->round = meeting.round;
	if (++meeting.arrived == members)
	{
		meeting.arrived = 0;
		meeting.round++;
	}
	schedule(threadIdx.x + 1);
}

} // namespace

const uint64_t *
exchange(unsigned mask, uint64_t value, int line)
{
	Meeting &warp = block->warps[threadIdx.x / WARP];
	uint64_t *values = warp.values[warp.round % 2];

	if (mask != ~0U)
		die("only collectives of the whole warp are emulated");
	values[threadIdx.x % WARP] = value;
	values[WARP] = (warp.arrived == 0 ? 0 : values[WARP]) | value;
	meet(warp, WARP, line);
	return values;
}

void
barrier(int line)
{
	meet(block->all, blockDim.x, line);
}

void
maybe_yield()
{
	block->random = block->random * 1664525 + 1013904223;
	if (block->random >> 29 == 0)
		schedule((block->random >> 8) % blockDim.x);
}

void
run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &thread)
{
	thread_local std::unique_ptr<Block> owner = std::make_unique<Block>();
	char *shared = reinterpret_cast<char *>(dynamic_shared);
	size_t used = config.dynamicSmemBytes;

	block = owner.get();
	block->body = &thread;
	gridDim = config.gridDim;
	blockDim = config.blockDim;
	ASAN_POISON_MEMORY_REGION(shared + used, SHARED_BYTES - used);
	/* Backwards, since nothing may count on the order of blocks. */
	for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;)
	{
		memset(shared, 0xa5, used);
		for (unsigned i = 0; i < blockDim.x; i++)
			block->fibers[i].finished = false;
		block->unfinished = blockDim.x;
		block->current = &block->host;
		schedule(0);
	}
	ASAN_UNPOISON_MEMORY_REGION(shared, SHARED_BYTES);
}

} // namespace emulator
