#pragma once

#include <cstdint>
#include <utility>

#include "flit/transport/time.h"

namespace flit::internal {

// Moves a session to a newer key. That takes a new connection, which fails no call only if none is
// in flight. So it holds back new calls now and then, for ever longer, until the rest end in time.
class KeyChange {
 public:
  void Request() {
    *this = {};
    requested_ = true;
  }
  bool requested() const { return requested_; }

  // Until when new calls are to be held back, which may be in the past. `oldest_call()` gives the
  // number of the oldest call in flight: while one that has outlasted a hold runs, there is no
  // other.
  template <typename OldestCall>
  Instant HoldUntil(Instant now, OldestCall oldest_call) {
    if (now < next_hold_) return hold_until_;
    const Duration length = kFirstHold * (1 << doublings_);
    next_hold_ = now + kRestPerHold * length;
    if (const uint64_t oldest = oldest_call(); std::exchange(oldest_call_, oldest) != oldest) {
      hold_until_ = now + length;
      if (doublings_ < kMostDoublings) ++doublings_;
    }
    return hold_until_;
  }

 private:
  static constexpr Duration kFirstHold = std::chrono::milliseconds(50);
  static constexpr int kMostDoublings = 3;
  static constexpr int kRestPerHold = 20;

  bool requested_ = false;
  uint8_t doublings_ = 0;
  uint64_t oldest_call_ = 0;
  Instant hold_until_{};
  Instant next_hold_{};
};

}  // namespace flit::internal
