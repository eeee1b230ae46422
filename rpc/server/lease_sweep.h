// Visits every session of a server once in each period, a few at a time, so that no session needs
// a timer for its lease.
#pragma once

#include <cstdint>
#include <utility>

#include "flit/base/object_pool.h"
#include "flit/base/timers.h"
#include "flit/rpc/function.h"
#include "flit/rpc/server/server_session.h"

namespace flit::internal {

// A period has kSteps steps, and each index belongs to one of them for good. So two visits to a
// session are never less than a period apart, and a pause of this host costs it one visit at most.
class LeaseSweep final : public Timer {
 public:
  using Visit = Function<void(ServerSession&)>;

  LeaseSweep(TimerQueue& timers, ObjectPool<ServerSession>& sessions, Duration period, Visit visit)
      : timers_(timers),
        sessions_(sessions),
        step_time_(period / kSteps + Duration(1)),
        visit_(std::move(visit)) {}

  // Call when a session has been added. The sweep stops by itself when there are none.
  void Start(Instant now) {
    if (due() == kNever) timers_.WakeBy(*this, now + kSteps * step_time_);
  }

  void OnTimer(Instant now) override {
    for (uint32_t run = step_ * kRun; run < sessions_.capacity(); run += kSteps * kRun) {
      for (uint32_t index = run; index < run + kRun; ++index) {
        sessions_.Prefetch<kCacheLine>(index + kLookAhead);
        if (ServerSession* session = sessions_.AtIndex(index)) visit_(*session);
      }
    }
    // The steps that have no sessions are skipped, so that a small server seldom wakes.
    const uint32_t steps = (step_ + 1) * kRun < sessions_.capacity() ? 1 : kSteps - step_;
    step_ = (step_ + steps) % kSteps;
    if (sessions_.size() != 0) timers_.WakeBy(*this, now + steps * step_time_);
  }

 private:
  static constexpr uint32_t kSteps = 512;
  static constexpr uint32_t kRun = 256;  // Neighbouring indexes that are visited together.
  static constexpr uint32_t kLookAhead = 16;

  TimerQueue& timers_;
  ObjectPool<ServerSession>& sessions_;
  const Duration step_time_;
  Visit visit_;
  uint32_t step_ = 0;
};

}  // namespace flit::internal
