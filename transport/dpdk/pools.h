// The pools of mbufs that a port receives into and sends from.
#pragma once

#include <string>

#include "flit/transport/dpdk/device.h"

namespace flit::internal {

// On AF_XDP a frame shares a page with its mbuf and the kernel's headroom.
inline constexpr uint32_t kMostXdpMtu = 3400;

// Sets `pool` and `max_endpoints`. Gives the cause if it cannot.
std::string CreatePool(const rte_eth_dev_info& info, Device& device);

// Sets `tail_pool`. If it cannot, tails are copied.
void CreateTailPool(Device& device);

}  // namespace flit::internal
