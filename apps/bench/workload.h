#pragma once

#include <cstdint>

namespace flit::bench {

// Which way the payload of a call goes.
enum class Traffic : uint32_t { kEcho, kRequest, kResponse };

// A closed loop of equal calls.
struct Workload {
  Traffic traffic = Traffic::kEcho;
  uint64_t size = 32;
  uint64_t window = 1;  // Calls in flight, on all sessions together.
  uint64_t sessions = 1;
  bool verify = false;
  bool bulk = false;  // The payload goes through a bulk handle. It needs a window of one.
};

}  // namespace flit::bench
