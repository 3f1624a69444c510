/*
 * Small things that every kernel uses.
 */
#ifndef HS_CUDA_KERNEL_CUH
#define HS_CUDA_KERNEL_CUH

#include "device.h"

#define HS_DEVICE __device__ __forceinline__

/* Strides the grid's threads over [0, count). */
#define HS_FOR_EACH(index, count)                                                                  \
	for (uint64_t index = (uint64_t) blockIdx.x * blockDim.x + threadIdx.x; index < (count);       \
		 index += (uint64_t) gridDim.x * blockDim.x)

namespace hs
{

HS_DEVICE int
lane_number()
{
	return (int) threadIdx.x % WARP;
}

HS_DEVICE unsigned
warp_number()
{
	return blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
}

/* Reads what another thread may have written in this launch: never from L1, which may be stale. */
template <typename T>
HS_DEVICE T
fresh(const T *address)
{
	return *(const volatile T *) address;
}

/* Every lane gets the result. */
template <typename T, typename Combine>
HS_DEVICE T
warp_reduce(T value, Combine combine)
{
#pragma unroll
	for (int distance = WARP / 2; distance > 0; distance /= 2)
		value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
	return value;
}

template <typename T>
HS_DEVICE T
warp_sum(T value)
{
	return warp_reduce(value, [](T a, T b) { return a + b; });
}

HS_DEVICE void
store_code(void *codes, uint32_t width, uint64_t row, uint64_t code)
{
	if (width == 1)
		((uint8_t *) codes)[row] = (uint8_t) code;
	else if (width == 2)
		((uint16_t *) codes)[row] = (uint16_t) code;
	else if (width == 4)
		((uint32_t *) codes)[row] = (uint32_t) code;
	else if (width == 8)
		((uint64_t *) codes)[row] = code;
}

/* The distance between bounds; 0 if they say that there is no value. */
inline uint64_t
span_of(int64_t min, int64_t max)
{
	return min > max ? 0 : (uint64_t) max - (uint64_t) min;
}

} // namespace hs

#endif
