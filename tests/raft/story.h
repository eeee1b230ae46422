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
  uint64_t losses = 0;   // Of a node's directory, its memory or the end of its log.
  uint64_t rosters = 0;  // That were committed.
  uint64_t listings = 0;
  uint64_t watched_changes = 0;
  // Members changed just as some lost their data, and it rightly ends with a wait for the operator.
  bool awaits_consent = false;
};

// A fault that no cluster can survive, which shows that the checks would notice.
enum class Sabotage { kNone, kDisksIgnoreSyncs, kWipedNodesVote };

// Clients use a cluster through partitions, loss, pauses, crashes and wiped or damaged nodes, and
// in half of the stories its members change. Then it must recover.
StoryResult RunStory(uint64_t seed, Sabotage sabotage = Sabotage::kNone);

}  // namespace flit::testing
