/*
 * A desk serves one backend at a time, on a thread, streams and a staging area of its own.
 */
#ifndef HS_CUDA_DESK_H
#define HS_CUDA_DESK_H

#include "residency.h"

namespace hs
{

class Desk
{
  public:
	Desk(Device &device, Residency &residency, HsBoard &board);

	/* Runs one connection's stage, and returns once the backend has closed its end. */
	void serve(int socket);

	std::chrono::steady_clock::duration stalled_for() const
	{
		return std::max(compute_.stalled_for(), transfers_.stalled_for());
	}

  private:
	class Request;

	bool pin_staging();

	Residency &residency_;
	HsBoard &board_;
	Stream compute_;
	Stream transfers_;
	size_t slot_bytes_;
	int staging_descriptor_ = -1;
	uint8_t *staging_ = nullptr; /* made on first use */
};

} // namespace hs

#endif
