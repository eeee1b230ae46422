// The followers of the in-memory benchmark, which the client's thread polls.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flit/rpc/endpoint.h"

namespace flit::raft::cli {

// Nodes in memory that have no thread of their own, and never stand for election. Each has its own
// endpoint, and so its own socket.
class PolledFollowers {
 public:
  // Starts every node of `peers` but the first.
  absl::Status Start(EndpointOptions options, const std::vector<std::string>& peers);

  // Gives each a turn, and returns whether any had work.
  bool Poll();

 private:
  std::deque<Endpoint> endpoints_;  // They must stay in place.
};

}  // namespace flit::raft::cli
