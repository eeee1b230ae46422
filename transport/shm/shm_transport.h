// Adds shared memory to a kernel UDP transport, so that one endpoint has both near and far peers.
#pragma once

#include <memory>

#include "flit/transport/transport.h"

namespace flit::internal {

struct SharedMemoryUse {
  bool listens = false;
  bool is_required = false;  // The socket then serves only to find the peer.
};

// The result has near_paths(). It fails only if shared memory is required, and the system refuses.
absl::StatusOr<std::unique_ptr<Transport>> WithSharedMemory(std::unique_ptr<Transport> udp,
                                                            SharedMemoryUse use);

}  // namespace flit::internal
