#pragma once

#include "flit/apps/common/errors.h"
#include "flit/apps/common/transport_flags.h"

namespace flit::raft::cli {

// For a command that starts three nodes on this host.
inline absl::Status CheckReachesLocalCluster(const apps::TransportFlags& transport) {
  if (transport.name != "dpdk") return transport.Check();
  return apps::UsageError(
      "three nodes cannot be started here on DPDK: memif reaches only one peer, and a device "
      "serves only one process; use udp, or give each `serve` a device of its own");
}

}  // namespace flit::raft::cli
