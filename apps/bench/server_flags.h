#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/common/command_line.h"
#include "flit/apps/common/cpus.h"
#include "flit/apps/common/transport_flags.h"
#include "flit/rpc/options.h"

namespace flit::bench {

// What all of flit-bench's servers take.
struct ServerFlags {
  void AddTo(apps::Command& command);

  // Starts the device, and gives the options of an endpoint that listens on it.
  absl::StatusOr<EndpointOptions> Prepare(size_t max_message_bytes, double drop) const;
  // The same for a server whose only thread is the caller, which it moves to `cpu`.
  absl::StatusOr<EndpointOptions> PrepareThisThread() const;

  apps::TransportFlags transport;
  std::string listen;
  uint64_t cpu = static_cast<uint64_t>(apps::AllowedCpus().front());
  bool busy_poll = false;
  Duration spin = EndpointOptions().spin;
  bool json = false;
};

}  // namespace flit::bench
