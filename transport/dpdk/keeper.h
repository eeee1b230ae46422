// The thread that looks after a NIC: it resets the device when the driver asks for that.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "flit/transport/dpdk/port.h"

namespace flit::internal {

// Runs `start` on a new thread, and waits for its result. If that is a port, the thread keeps it
// until the process exits.
absl::StatusOr<Port*> StartKeptPort(const std::function<absl::StatusOr<Port*>()>& start);

}  // namespace flit::internal
