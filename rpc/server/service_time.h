// An estimate of how long a method's handler takes. Thread-safe.
#pragma once

#include <algorithm>
#include <atomic>

#include "flit/transport/time.h"

namespace flit::internal {

// It starts at zero and rises slowly, so one slow run never makes a server refuse calls.
class ServiceTime {
 public:
  Duration get() const { return estimate_.load(std::memory_order_relaxed); }

  // Two threads may race, and one of their samples is then lost.
  void Add(Duration sample) {
    constexpr Duration kLeastRise = std::chrono::microseconds(20);
    const Duration before = get();
    const Duration believed = std::min(sample, 4 * before + kLeastRise);
    estimate_.store(before + (believed - before) / 4, std::memory_order_relaxed);
  }

 private:
  std::atomic<Duration> estimate_{};
};

}  // namespace flit::internal
