// Bounds retries and hedges, so that they cannot multiply the load on servers that are in trouble.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "flit/transport/time.h"

namespace flit::internal {

// Each call earns `ratio` of a retry. Time earns a few too, for a client that seldom calls.
class RetryBudget {
 public:
  RetryBudget(double ratio, Instant now) : ratio_(ratio), counted_at_(now) {}

  // `calls` is how many the set has ever started.
  bool TrySpend(uint64_t calls, Instant now) {
    const std::chrono::duration<double> passed = now - std::exchange(counted_at_, now);
    const auto new_calls = static_cast<double>(calls - std::exchange(calls_counted_, calls));
    saved_ = std::min(saved_ + new_calls * ratio_ + passed.count() * kPerSecond, kMostSaved);
    if (saved_ < 1) return false;
    --saved_;
    return true;
  }

 private:
  static constexpr double kPerSecond = 10;
  static constexpr double kMostSaved = 100;

  const double ratio_;
  double saved_ = kMostSaved;
  uint64_t calls_counted_ = 0;
  Instant counted_at_;
};

}  // namespace flit::internal
