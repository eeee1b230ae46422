// Limits the bytes per second of one client, over all its handles.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "flit/transport/time.h"

namespace flit::pm::internal {

class RateLimit {
 public:
  // What a client that has been idle may use at once.
  static constexpr Duration kBurst = std::chrono::milliseconds(100);

  explicit RateLimit(uint64_t bytes_per_s) : bytes_per_s_(static_cast<double>(bytes_per_s)) {}

  // Books `bytes`, and gives how long they must wait.
  Duration Book(uint32_t bytes, Instant now) {
    const std::chrono::duration<double> cost(bytes / bytes_per_s_);
    free_at_ = std::max(free_at_, now - kBurst) + std::chrono::ceil<Duration>(cost);
    return std::max(free_at_ - now, Duration::zero());
  }

  bool IsRested(Instant now) const { return free_at_ <= now - kBurst; }

 private:
  const double bytes_per_s_;
  Instant free_at_ = Instant::min();
};

}  // namespace flit::pm::internal
