// One random story on the simulated network, chosen by a seed.
#pragma once

#include <cstdint>
#include <string>

namespace flit::testing {

struct ScenarioResult {
  std::string violation;  // The first one; empty if every check held.
  uint64_t calls = 0;
  uint64_t succeeded = 0;
  uint64_t did_not_run = 0;
  uint64_t retransmits = 0;
  uint64_t bulk_calls = 0;  // That succeeded.
  uint64_t streams = 0;
  uint64_t streams_finished = 0;  // With the status that their handlers gave.
  uint64_t stream_messages = 0;   // That were read.
  uint64_t rdma_bytes = 0;
  uint64_t rdma_evictions = 0;
  uint64_t rdma_failures = 0;
  uint64_t rail_failures = 0;
  uint64_t nonces = 0;   // Checked. Every fourth seed has keys.
  uint64_t history = 0;  // A hash of every outcome and its time.
};

// A long story has about a thousand calls and some dozens of streams. A short one has a few streams
// and calls between two endpoints. A flood has 200,000 calls in deep bursts, nearly all of them
// small.
enum class Story : uint8_t { kLong, kShort, kFlood };

// Runs random calls and streams among a few endpoints under random faults, and checks the
// guarantees throughout. Then it heals the network, and checks that everything finishes and is
// given back. The seed decides everything.
ScenarioResult RunScenario(uint64_t seed, Story story = Story::kLong);

}  // namespace flit::testing
