// A node's own metrics, in Prometheus's text format.
#pragma once

#include <string>

#include "flit/apps/raft/server/replica.h"

namespace flit::raft::cli {

// Call it on the node's thread.
std::string FormatMetrics(const Replica& replica);

}  // namespace flit::raft::cli
