// The flags that say where and how a server listens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/cli/command_line.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/rpc/options.h"

namespace flit::apps {

struct ServerFlags {
  // Without --listen, the server is on loopback at `port`. Zero is for a server that fills in
  // `listen` from its other flags.
  void AddTo(Command& command, uint16_t port);

  // Starts the device, and gives the options of an endpoint that listens on it.
  absl::StatusOr<EndpointOptions> Prepare() const;
  // The same for a server whose only thread is the caller. It also catches stop signals, queues the
  // output, and moves the caller to `cpu`, if that is set.
  absl::StatusOr<EndpointOptions> PrepareThisThread() const;

  TransportFlags transport;
  std::string listen;
  uint16_t default_port = 0;
  std::optional<int> cpu;
  bool busy_poll = false;
  Duration spin = EndpointOptions().spin;
  bool json = false;
};

}  // namespace flit::apps
