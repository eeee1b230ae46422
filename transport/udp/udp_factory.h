#pragma once

#include <memory>

#include "flit/transport/transport.h"

namespace flit::internal {

// What to use if the kernel has it. Turning one off takes the path of a kernel that lacks it.
struct UdpFeatures {
  bool segmentation_offload = true;  // GSO
  bool receive_offload = true;       // GRO
  bool ipv6 = true;
};

// Kernel UDP sockets. Needs no privileges.
std::shared_ptr<TransportFactory> UdpFactory(const UdpFeatures& features = {});

}  // namespace flit::internal
