// The kernel UDP transport, which needs no privileges.
#pragma once

#include <memory>

#include "flit/transport/transport.h"

namespace flit::internal {

// What to ask of the kernel. Tests ask for less, to run the code for kernels that grant less.
struct UdpFeatures {
  bool segmentation_offload = true;  // GSO
  bool receive_offload = true;       // GRO
  bool ipv6 = true;
  int socket_buffer_bytes = 8 << 20;  // For each direction.
};

std::shared_ptr<TransportFactory> UdpFactory(const UdpFeatures& features = {});

}  // namespace flit::internal
