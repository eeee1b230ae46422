#pragma once

#include <memory>

#include "flit/transport/transport.h"

namespace flit::internal {

// What to ask of the kernel. Asking for less takes the path of a kernel that grants less.
struct UdpFeatures {
  bool segmentation_offload = true;  // GSO
  bool receive_offload = true;       // GRO
  bool ipv6 = true;
  int socket_buffer_bytes = 8 << 20;  // For each direction.
};

// Kernel UDP sockets. Needs no privileges.
std::shared_ptr<TransportFactory> UdpFactory(const UdpFeatures& features = {});

}  // namespace flit::internal
