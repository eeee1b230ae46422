// Has a NIC steer each endpoint's datagrams to a receive queue of its own, with rte_flow rules.
#pragma once

#include <rte_flow.h>

#include <cstdint>
#include <memory>

#include "flit/transport/dpdk/frame.h"

namespace flit::internal {

// On a port that steers, every frame that matches no rule arrives here.
inline constexpr uint16_t kDefaultQueue = 0;

struct DestroyRule {
  uint16_t port_id = 0;

  void operator()(rte_flow* rule) const;
};
using SteeringRule = std::unique_ptr<rte_flow, DestroyRule>;

// Has a port that the kernel also drives take only what its rules name. Call it before the port is
// configured. Returns a negative errno value, or 0.
int Isolate(uint16_t port_id);

// Returns whether a started port with several queues can steer. If so, it stops spreading other
// frames over its queues, where they would wait for an endpoint that might never be polled.
bool EnableSteering(uint16_t port_id, bool spreads);

// Sends the datagrams for `station` to `queue`. Null if the device refuses, as a full one does.
SteeringRule Steer(uint16_t port_id, const Station& station, uint16_t queue);

}  // namespace flit::internal
