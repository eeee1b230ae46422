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
};

// Clients use a cluster through partitions, loss, pauses and crashes, and then it must recover.
StoryResult RunStory(uint64_t seed, bool disks_ignore_syncs = false);

}  // namespace flit::testing
