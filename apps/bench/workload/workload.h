// Describes the calls that a benchmark makes, which are all alike.
#pragma once

#include <cstdint>

namespace flit::bench {

// Which way the payload of a call goes.
enum class Traffic : uint32_t { kEcho, kRequest, kResponse };

struct Workload {
  Traffic traffic = Traffic::kEcho;
  uint64_t size = 32;
  uint64_t window = 1;    // Calls in flight, on all sessions together.
  uint64_t sessions = 1;  // To each server.
  bool verify = false;
  bool bulk = false;   // The payload goes through a bulk handle. It needs a window of one.
  bool timed = false;  // Round trips are timed, whatever the benchmark.

  // If not zero, calls fall due at this rate a second, however many are unanswered.
  uint64_t offered_per_s = 0;
  bool evenly = false;  // At equal intervals, and not as a Poisson process.
};

}  // namespace flit::bench
