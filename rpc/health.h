// The answer to a health check. To make one, call kHealthMethod with an empty request.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "flit/rpc/call.h"
#include "flit/rpc/msg_buf.h"

namespace flit {

// Later releases may add fields.
struct Health {
  bool serving = false;  // See Server::SetServing. False also during a server's set-up.
  int thread = 0;        // The dispatch thread that answered.
  int threads = 1;
  bool single_port = false;
  uint64_t instance = 0;  // Random, the same for all threads of a server, and new at each start.
};

// Passes on the call's error. A server that is shutting down gives UNAVAILABLE, and one of release
// 0.1 gives UNIMPLEMENTED.
absl::StatusOr<Health> ReadHealth(const absl::StatusOr<MsgBuf>& reply);

}  // namespace flit
