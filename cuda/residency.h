/*
 * The chunks that stay on the device between queries. engine/wire.h explains the board, on which
 * backends find and pin them.
 *
 * The least recently used go first, but never one that was used since an open request began. So a
 * table larger than the device keeps the part that fits, and the rest streams through.
 */
#ifndef HS_CUDA_RESIDENCY_H
#define HS_CUDA_RESIDENCY_H

#include <mutex>
#include <set>
#include <unordered_map>

#include "device.h"

namespace hs
{

class Residency
{
  public:
	Residency(Device &device, HsBoard &board);

	/* While this lives, the chunks that were pinned with its value stay. */
	class Ticket
	{
	  public:
		explicit Ticket(Residency &residency);
		Ticket(const Ticket &) = delete;
		~Ticket();

		uint64_t value;

	  private:
		Residency &residency_;
	};

	/* Of a pinned entry. */
	const uint8_t *address(int64_t entry) const
	{
		return addresses_[entry];
	}

	struct Arrival
	{
		uint64_t identity;
		const uint8_t *address; /* on the device */
		size_t size;
	};

	/* Keeps copies of the chunks. Returns false once there is no room for more. */
	bool admit(Stream &stream, const std::vector<Arrival> &arrivals, const Ticket &ticket);

	size_t bytes() const
	{
		return bytes_;
	}

  private:
	bool evict(size_t bytes, cudaStream_t stream);
	bool evict_entry(int64_t entry, cudaStream_t stream);
	bool publish(const Arrival &copy, const Ticket &ticket, cudaStream_t stream);

	Device &device_;
	HsBoard &board_;
	std::atomic<size_t> bytes_{0};
	std::vector<uint8_t *> addresses_; /* of each entry; set before the board shows it */
	std::mutex mutex_;                 /* for what follows, and for changing entries */
	std::unordered_map<int64_t, size_t> sizes_;
	std::multiset<uint64_t> tickets_;
};

} // namespace hs

#endif
