/*
 * The chunks that stay on the device; see residency.h.
 */
#include "residency.h"

namespace hs
{

Residency::Residency(Device &device, HsBoard &board)
	: device_(device), board_(board), addresses_(HS_BOARD_ENTRIES)
{
	device.reclaim = [this](size_t bytes, cudaStream_t stream) { return evict(bytes, stream); };
}

Residency::Ticket::Ticket(Residency &residency) : residency_(residency)
{
	std::lock_guard lock(residency_.mutex_);

	/* A time, so that a backend still talking to an earlier service pins nothing for long. */
	value = std::chrono::steady_clock::now().time_since_epoch().count();
	residency_.tickets_.insert(value);
}

Residency::Ticket::~Ticket()
{
	std::lock_guard lock(residency_.mutex_);

	residency_.tickets_.erase(residency_.tickets_.find(value));
}

/* With the mutex held. Every request that used the chunk has ended, its kernels too. */
bool
Residency::evict_entry(int64_t entry, cudaStream_t stream)
{
	uint64_t used = HS_BOARD_LOAD(board_.entries[entry].used);

	if (used >= *tickets_.begin() || !HS_BOARD_SWAP(board_.entries[entry].used, &used, 0))
		return false;
	HS_BOARD_STORE(board_.entries[entry].identity, 0);
	device_.release(addresses_[entry], sizes_[entry], stream);
	bytes_ -= sizes_[entry];
	sizes_.erase(entry);
	return true;
}

bool
Residency::evict(size_t bytes, cudaStream_t stream)
{
	std::lock_guard lock(mutex_);
	std::vector<std::pair<uint64_t, int64_t>> by_age;
	size_t freed = 0;

	for (auto [entry, size] : sizes_)
		by_age.emplace_back(HS_BOARD_LOAD(board_.entries[entry].used), entry);
	std::sort(by_age.begin(), by_age.end());
	/* Somewhat more than was asked, so that this search is rare. */
	for (size_t i = 0; i < by_age.size() && freed < bytes + device_.limit / 64; i++)
	{
		size_t size = sizes_[by_age[i].second];

		freed += evict_entry(by_age[i].second, stream) ? size : 0;
	}
	return freed > 0;
}

/* Fails if another request was quicker, or if the chunk's set of entries is all in use. */
bool
Residency::publish(const Arrival &copy, const Ticket &ticket, cudaStream_t stream)
{
	std::lock_guard lock(mutex_);
	int64_t set = hs_board_set(copy.identity);
	int64_t oldest = set;

	if (hs_board_find(&board_, copy.identity) >= 0)
		return false;
	for (int64_t entry = set; entry < set + HS_BOARD_WAYS; entry++)
		if (HS_BOARD_LOAD(board_.entries[entry].used) < HS_BOARD_LOAD(board_.entries[oldest].used))
			oldest = entry;
	if (sizes_.count(oldest) > 0 && !evict_entry(oldest, stream))
		return false;
	addresses_[oldest] = const_cast<uint8_t *>(copy.address);
	sizes_[oldest] = copy.size;
	HS_BOARD_STORE(board_.entries[oldest].identity, copy.identity);
	HS_BOARD_STORE(board_.entries[oldest].used, ticket.value);
	return true;
}

bool
Residency::admit(Stream &stream, const std::vector<Arrival> &arrivals, const Ticket &ticket)
{
	size_t share = device_.limit / 4 * 3; /* pinned chunks must leave room to work in */
	std::vector<Arrival> copies;

	for (const Arrival &arrival : arrivals)
	{
		size_t size = Device::charge_for(arrival.size);
		size_t wanted = bytes_ += size;
		void *address = nullptr;

		if (wanted <= share || (evict(wanted - share, stream.handle) && bytes_ <= share))
			address = device_.allocate(arrival.size, stream.handle);
		if (!address)
		{
			bytes_ -= size;
			break;
		}
		stream.copy(address, arrival.address, arrival.size);
		copies.push_back({arrival.identity, static_cast<uint8_t *>(address), size});
	}
	stream.wait(); /* other streams may read a chunk as soon as the board shows it */
	for (const Arrival &copy : copies)
		if (!publish(copy, ticket, stream.handle))
		{
			device_.release(const_cast<uint8_t *>(copy.address), copy.size, stream.handle);
			bytes_ -= copy.size;
		}
	return copies.size() == arrivals.size();
}

} // namespace hs
