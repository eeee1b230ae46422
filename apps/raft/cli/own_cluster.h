// Refuses a transport on which three nodes cannot be started on this host.
#pragma once

#include "flit/apps/startup/transport_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::raft::cli {

inline absl::Status CheckReachesLocalCluster(const apps::TransportFlags& transport) {
  if (transport.name != "dpdk") return transport.Check();
  return apps::UsageError(
      "three nodes cannot be started here on DPDK: memif reaches only one peer, and a device "
      "serves only one process; use udp, or give each `serve` a device of its own");
}

}  // namespace flit::raft::cli
