/*
 * What the stand-ins for CUB's calls share.
 */
#ifndef HS_EMULATOR_CUB_ALGORITHM_H
#define HS_EMULATOR_CUB_ALGORITHM_H

#include <cuda_runtime.h>

namespace emulator
{

/* Without scratch memory, a call only says how much it needs. */
inline cudaError_t
algorithm(void *scratch, size_t &bytes, cudaStream_t stream, std::function<void()> work)
{
	bytes = 256;
	if (!scratch)
		return cudaSuccess;
	require_device(scratch, bytes);
	return enqueue(stream, std::move(work));
}

} // namespace emulator

#endif
