// A replica set's calls that are in no session: they back off, or have no replica to go to.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "flit/base/timers.h"
#include "flit/rpc/client/client_call.h"

namespace flit::internal {

class WaitingCalls {
 public:
  size_t size() const { return size_; }
  // When some call's back-off or time is next up.
  Instant due() const { return size_ == 0 ? kNever : due_; }

  void Add(ClientCall& call, Instant not_before) {
    call.routing.is_waiting = true;
    call.routing.time = not_before;
    call.timeout_started = false;
    calls_.PushBack(call);
    ++size_;
  }
  void Remove(ClientCall& call) {
    call.routing.is_waiting = false;
    call.Leave();
    --size_;
  }

  // Calls `visit`, which may remove its call, with the new calls. It gets the others too if one of
  // them is due, or with `all`.
  template <typename Visit>
  void Review(bool all, Instant now, Visit visit) {
    ClientCall* next = calls_.front();
    if (all || now >= due_) {
      due_ = kNever;
    } else {
      ClientCall* old = calls_.back();
      while (old != nullptr && !old->timeout_started) old = calls_.Before(*old);
      if (old != nullptr) next = calls_.After(*old);
    }
    // Reviews are spaced, so that staggered deadlines cost linear time.
    const Instant rested = now + size_ * kRestPerCall;
    while (next != nullptr) {
      ClientCall& call = *std::exchange(next, calls_.After(*next));
      if (!std::exchange(call.timeout_started, true))
        call.deadline = std::min(call.deadline, After(now, call.timeout));
      const Instant wake =
          std::min(call.deadline, call.routing.time > now ? call.routing.time : kNever);
      visit(call);
      if (call.routing.is_waiting) due_ = std::min(due_, std::max(wake, rested));
    }
  }

 private:
  static constexpr Duration kRestPerCall = std::chrono::nanoseconds(100);

  IntrusiveList<ClientCall> calls_;
  size_t size_ = 0;
  Instant due_ = kNever;
};

}  // namespace flit::internal
