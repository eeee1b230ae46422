// Makes one client look like many hosts: on loopback, each of its sessions sends from an address of
// its own. The kernel can then join no two sessions' packets, as it can those between two sockets.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "flit/rpc/options.h"

namespace flit::bench {

// Kernel UDP, for an endpoint that connects to the addresses below.
TransportChoice ManyHostsTransport();

// What to connect to so that each of `count` sessions reaches `server` from another address.
std::vector<std::string> FromManyHosts(const std::string& server, uint64_t count);

}  // namespace flit::bench
