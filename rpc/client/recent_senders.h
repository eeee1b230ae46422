// The sessions that have sent lately. Nearly every packet is answered long before its loss timer
// would expire, so a session joins this queue in place of arming a timer. It is looked at again
// after a fixed delay, and arms the timer only if it is then still waiting.
#pragma once

#include <cstdint>
#include <utility>

#include "flit/base/ring.h"
#include "flit/base/timers.h"
#include "flit/rpc/function.h"

namespace flit::internal {

class RecentSenders final : public Timer {
 public:
  using Review = Function<void(uint64_t session_id, Instant now)>;

  RecentSenders(TimerQueue& timers, Duration delay) : timers_(timers), delay_(delay) {}

  void SetReview(Review review) { review_ = std::move(review); }
  Duration delay() const { return delay_; }

  void Add(uint64_t session_id, Instant now) {
    if (queue_.empty()) timers_.WakeBy(*this, now + delay_);
    queue_.PushBack({now + delay_, session_id});
  }

  void OnTimer(Instant now) override {
    // An early review does no harm, and so one expiry serves many sessions.
    const Instant soon = now + delay_ / 4;
    for (int i = 0; i < kReviewsAtOnce && !queue_.empty() && queue_.front().due <= soon; ++i) {
      const uint64_t session_id = queue_.front().session_id;
      queue_.PopFront();
      review_(session_id, now);
    }
    if (!queue_.empty()) timers_.WakeBy(*this, queue_.front().due);
  }

 private:
  static constexpr int kReviewsAtOnce = 64;

  struct Entry {
    Instant due;
    uint64_t session_id;
  };

  TimerQueue& timers_;
  const Duration delay_;
  Ring<Entry> queue_;
  Review review_;
};

}  // namespace flit::internal
