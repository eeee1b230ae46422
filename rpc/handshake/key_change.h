// Moves a client session to a newer key without failing any call.
#pragma once

#include <cstdint>
#include <utility>

#include "flit/transport/time.h"

namespace flit::internal {

// A new key takes a new connection, which would fail the calls in flight. So new calls are held
// back now and then, for longer each time, until those in flight all end during a hold.
class KeyChange {
 public:
  void Request() {
    *this = {};
    requested_ = true;
  }
  bool requested() const { return requested_; }

  // Returns the time until which to hold new calls, which may be in the past. `oldest_call()`
  // numbers the oldest call in flight. While a call that outlasted a hold runs, no new hold starts.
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
