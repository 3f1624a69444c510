#include <vector>

#include "algorithm.h"

namespace cub
{

template <typename T> struct DoubleBuffer
{
	T *d_buffers[2];
	int selector = 0;

	DoubleBuffer(T *current, T *alternate) : d_buffers{current, alternate}
	{
	}
};

struct DeviceRadixSort
{
	/* A byte a pass, from one buffer to the other, so that the result may be in either. */
	template <typename Key, typename Value>
	static cudaError_t SortPairs(void *scratch, size_t &bytes, DoubleBuffer<Key> &keys,
								 DoubleBuffer<Value> &values, size_t count, int begin_bit,
								 int end_bit, cudaStream_t stream)
	{
		cudaError_t status = emulator::algorithm(scratch, bytes, stream, [] {});

		for (int bit = begin_bit; scratch && bit < end_bit; bit += 8)
		{
			status = emulator::enqueue(
				stream,
				[=] { pass(keys, values, count, bit, (1U << std::min(8, end_bit - bit)) - 1); });
			keys.selector ^= 1;
			values.selector ^= 1;
		}
		return status;
	}

  private:
	template <typename Key, typename Value>
	static void pass(DoubleBuffer<Key> keys, DoubleBuffer<Value> values, size_t count, int bit,
					 unsigned mask)
	{
		const Key *from = keys.d_buffers[keys.selector];
		std::vector<size_t> next(mask + 2);

		for (size_t i = 0; i < count; i++)
			next[(from[i] >> bit & mask) + 1]++;
		for (unsigned digit = 0; digit < mask; digit++)
			next[digit + 1] += next[digit];
		for (size_t i = 0; i < count; i++)
		{
			size_t to = next[from[i] >> bit & mask]++;

			keys.d_buffers[keys.selector ^ 1][to] = from[i];
			values.d_buffers[values.selector ^ 1][to] = values.d_buffers[values.selector][i];
		}
	}
};

} // namespace cub
