// The start of a command that uses a cluster.
#pragma once

#include <functional>

#include "flit/apps/raft/client/client.h"
#include "flit/apps/startup/client_flags.h"

namespace flit::raft::cli {

// Starts the device, so call it once.
inline absl::Status WithClient(const apps::ClientFlags& flags,
                               const std::function<absl::Status(apps::Client&, Client&)>& use) {
  absl::StatusOr<apps::Client> link = flags.Start();
  if (!link.ok()) return link.status();
  Client client(link->endpoint, link->servers, flags.timeout);
  return use(*link, client);
}

}  // namespace flit::raft::cli
