// One random run of a simulated cluster.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "flit/tests/raft/linearizability.h"

namespace flit::testing {

struct StoryResult {
  std::string violation;                      // Empty if all was well.
  std::vector<std::vector<Event>> histories;  // One for each key.
  uint64_t leaders = 0;
  uint64_t crashes = 0;
  uint64_t snapshots_installed = 0;
  uint64_t torn_tails = 0;
  uint64_t losses = 0;  // Of a node's directory, its memory or the end of its log.
};

// A fault that no cluster can survive, which shows that the checks would notice.
enum class Sabotage { kNone, kDisksIgnoreSyncs, kWipedNodesVote };

// Clients use a cluster through partitions, loss, pauses, crashes and wiped or damaged nodes, and
// then it must recover.
StoryResult RunStory(uint64_t seed, Sabotage sabotage = Sabotage::kNone);

}  // namespace flit::testing
