// Turns a session's rate into departure times. Each direction gets the whole rate. Small calls have
// their own clock, so they never wait behind large transfers, and get half when both compete.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "flit/cc/time.h"

namespace flit::cc {

class Pacer {
 public:
  enum Lane : uint8_t { kCalls, kPieces, kReplies, kPulls };

  // A sender may run `burst` ahead of the rate after being idle. One that was waiting may also make
  // up for being woken late.
  void BeginBurst(Instant now, Duration burst) {
    earliest_ = now - (wake_at_ == Instant::max() ? burst : std::max(burst, kLateWake));
    now_ = now;
    wake_at_ = Instant::max();
  }

  // Whether `lane` may send now. If not, wake_at() will say when it may.
  bool Allows(Lane lane) {
    if (next_[lane] <= now_) [[likely]]
      return true;
    wake_at_ = std::min(wake_at_, next_[lane]);
    return false;
  }

  void Charge(Lane lane, uint32_t bytes, double rate) {
    const Duration gap(static_cast<int64_t>(bytes * 1e9 / rate) + 1);
    next_[lane] = std::max(next_[lane], earliest_) + gap;
  }

  void HoldUntil(Lane lane, Instant when) { next_[lane] = std::max(next_[lane], when); }

  // For kCalls and kReplies. `contended` says that large transfers want the same direction.
  void ChargeSmall(Lane lane, uint32_t bytes, double rate, bool contended) {
    Charge(lane, bytes, contended ? rate / 2 : rate);
    if (contended) Charge(static_cast<Lane>(lane + 1), bytes, rate);
  }

  // The earliest time at which a lane that was refused may send; Instant::max() if none was.
  Instant wake_at() const { return wake_at_; }

 private:
  static constexpr Duration kLateWake = std::chrono::microseconds(150);

  std::array<Instant, 4> next_ = {};
  Instant now_{};
  Instant earliest_{};
  Instant wake_at_ = Instant::max();
};

}  // namespace flit::cc
