// The floor's link on a DPDK port.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"

namespace flit::bench {

// Starts `device`, a point-to-point port of the running DPDK environment, for the rest of the
// process's life. Packets have Ethernet, IP and UDP headers of up to `mtu` bytes at the IP layer.
// Use the link on the calling thread.
absl::StatusOr<std::unique_ptr<Link>> OpenDpdkLink(const std::string& device, uint32_t mtu);

}  // namespace flit::bench
