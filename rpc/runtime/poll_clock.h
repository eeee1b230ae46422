// Keeps the time of the latest poll, and works out how long a burst may have lain unread, so that
// this host's own delays are not taken for the network's.
#pragma once

#include <algorithm>
#include <atomic>

#include "flit/rpc/link/rail.h"

namespace flit::internal {

class PollClock {
 public:
  // Calls `on_long_gap` with the time since the previous poll, if that is long.
  template <typename OnLongGap>
  [[gnu::always_inline]] BurstTime BeginPoll(Instant now, OnLongGap on_long_gap) {
    if (const Duration gap = now - previous_; gap > notable_gap_) [[unlikely]] {
      longest_gap_ = std::max(longest_gap_, gap);
      notable_gap_ = std::min(longest_gap_, kLongGap);
      if (gap >= kLongGap) on_long_gap(gap);
    }
    previous_ = now;
    published_.store(now, std::memory_order_relaxed);
    return {now, drained_at_};
  }

  void OnDrained() { drained_at_ = previous_; }
  bool is_drained() const { return drained_at_ == previous_; }

  void OnSleep(Instant until) { wake_by_ = until; }
  bool asleep() const { return wake_by_ != kAwake; }
  // Call before the first BeginPoll after a sleep.
  void OnWake(Instant now, Instant earliest_arrival) {
    drained_at_ = std::clamp(earliest_arrival, std::min(drained_at_, now), now);
    // Only oversleeping counts as a gap between polls.
    previous_ = std::clamp(wake_by_, std::min(previous_, now), now);
    wake_by_ = kAwake;
  }

  // Thread-safe.
  Instant latest_poll() const { return published_.load(std::memory_order_relaxed); }
  const std::atomic<Instant>& published() const { return published_; }
  Duration longest_gap() const { return longest_gap_; }

 private:
  static constexpr Duration kLongGap = std::chrono::milliseconds(1);
  static constexpr Instant kAwake = Instant::min();

  Instant wake_by_ = kNever;
  Instant previous_{};
  Instant drained_at_{};
  Duration longest_gap_{};
  Duration notable_gap_{};
  std::atomic<Instant> published_{};
};

}  // namespace flit::internal
