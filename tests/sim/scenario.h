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
  uint64_t rdma_bytes = 0;
  uint64_t rdma_evictions = 0;
  uint64_t rdma_failures = 0;
  uint64_t rail_failures = 0;
  uint64_t nonces = 0;   // Checked. Every fourth seed has keys.
  uint64_t history = 0;  // A hash of every outcome and its time.
};

// Runs about a thousand random calls among a few endpoints under random faults, and checks the
// guarantees throughout. Then it heals the network, and checks that everything finishes and is
// given back. The seed decides everything.
ScenarioResult RunScenario(uint64_t seed);

}  // namespace flit::testing
