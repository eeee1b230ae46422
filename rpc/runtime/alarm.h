// A timer that runs a function.
#pragma once

#include <utility>

#include "flit/base/timers.h"
#include "flit/rpc/function.h"

namespace flit::internal {

// Stop it before destroying it.
class Alarm final : private Timer {
 public:
  Alarm(TimerQueue& timers, Function<void(Instant)> ring)
      : timers_(timers), ring_(std::move(ring)) {}

  void RingBy(Instant when) { timers_.WakeBy(*this, when); }
  // In this poll or the next, once the receive queue is empty.
  void RingSoon() { RingBy(Instant{}); }
  void Stop() { timers_.Disarm(*this); }

 private:
  void OnTimer(Instant now) override { ring_(now); }

  TimerQueue& timers_;
  Function<void(Instant)> ring_;
};

}  // namespace flit::internal
