// A check of flit-raft that is shared by the transports' tests.
#pragma once

#include <string>
#include <vector>

namespace flit::testing {

// How the processes of a cluster reach each other.
struct ClusterNetwork {
  struct Node {
    std::string address;
    std::vector<std::string> flags;
  };

  std::vector<Node> nodes;
  std::vector<std::string> client_flags;  // One client runs at a time.
};

// Starts a durable `flit-raft serve` for each node, writes with the client's commands, and kills
// the leader. Fails the test unless the others have kept what was written, and take more.
void ExpectClusterOutlivesItsLeader(const ClusterNetwork& network);

}  // namespace flit::testing
