#include "algorithm.h"

namespace cub
{

struct DeviceSelect
{
	template <typename T, typename Test>
	static cudaError_t If(void *scratch, size_t &bytes, T *from, T *to, int *selected, int count,
						  Test test, cudaStream_t stream)
	{
		return emulator::algorithm(
			scratch, bytes, stream,
			[=] { *selected = (int) (std::copy_if(from, from + count, to, test) - to); });
	}
};

} // namespace cub
