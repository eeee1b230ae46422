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

  bool MayBeginHold(Instant now) const { return now >= next_hold_; }
  // `oldest_call` is the number of the oldest in flight. One that outlasted a hold gets no other.
  void BeginHold(Instant now, uint64_t oldest_call) {
    const Duration length = kFirstHold * (1 << doublings_);
    next_hold_ = now + kRestPerHold * length;
    if (std::exchange(oldest_call_, oldest_call) == oldest_call) return;
    hold_until_ = now + length;
    if (doublings_ < kMostDoublings) ++doublings_;
  }
  Instant hold_until() const { return hold_until_; }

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
