// Lets a NIC read payloads in place, by mapping their memory for it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "flit/transport/dpdk/port.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// Maps the whole pages of `memory` for the device, at their virtual addresses. Fails beyond the
// memlock limit or DPDK's table of ranges. Gives null for memory that has no whole page or overlaps
// another range, and sending from such memory copies it. Thread-safe.
absl::StatusOr<std::unique_ptr<Registration>> MapForDevice(Port& port, std::span<std::byte> memory);

// Whether `registration`, which may be null or of any kind, lets `device` read all of `bytes`.
bool DeviceCanRead(const Device& device, const Registration* registration,
                   std::span<const std::byte> bytes);

}  // namespace flit::internal
