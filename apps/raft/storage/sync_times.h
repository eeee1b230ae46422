// How long the writes of a node's log have taken, each with its sync.
#pragma once

#include <array>
#include <cstdint>

#include "flit/transport/time.h"

namespace flit::raft {

struct SyncTimes {
  static constexpr size_t kBuckets = 20;
  // From 25 us to 6.5 s. The last bucket has no bound.
  static Duration BoundOf(size_t bucket) { return std::chrono::microseconds(25 << bucket); }

  void Add(Duration time) {
    size_t bucket = 0;
    while (bucket + 1 < kBuckets && time > BoundOf(bucket)) ++bucket;
    ++counts[bucket];
    total += time;
  }

  std::array<uint64_t, kBuckets> counts = {};
  Duration total = {};
};

}  // namespace flit::raft
