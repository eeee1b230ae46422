// Decides when a client link's packets may leave. The rate is the lowest of Timely's, the
// operator's cap, and the rate implied by a grant of less than one packet per round trip.
#pragma once

#include <algorithm>
#include <cstdint>

#include "flit/cc/pacer.h"
#include "flit/cc/rate_control.h"
#include "flit/rpc/link/credits.h"
#include "flit/rpc/link/rail.h"

namespace flit::internal {

inline double BitsPerSecond(double rate) {
  return rate < cc::kUnlimitedRate ? rate * 8 : kNoRateLimit;
}

class Throttle {
 public:
  using Lane = cc::Pacer::Lane;

  Throttle(const Rail& rail, Duration first_rtt, Instant now)
      : control_(rail.rate_parameters, first_rtt, now),
        always_pace_(!rail.shortcuts.pacer_bypass) {}

  cc::RateControl& control() { return control_; }
  double rate(double cap) const { return std::min(control_.rate(), cap); }

  void BeginBurst(Instant now, double cap) {
    rate_ = rate(cap);
    paced_ = rate_ < cc::kUnlimitedRate || always_pace_;
    pacer_.BeginBurst(now, Burst());
  }
  bool unpaced() const { return !paced_ && control_.unlimited(); }
  void ForgetDepartures() { pacer_ = {}; }
  Instant wake_at() const { return pacer_.wake_at(); }

  // Small replies cannot be paced, so when they exceed the rate, the next calls wait instead.
  bool AllowsCall() {
    return !paced_ || (pacer_.Allows(Lane::kCalls) && pacer_.Allows(Lane::kReplies));
  }
  void ChargeSmall(Lane lane, uint32_t bytes, bool contended) {
    if (paced_) [[unlikely]]
      pacer_.ChargeSmall(lane, bytes, rate_, contended);
  }

  // `lane` is kPieces or kPulls.
  bool Allows(Lane lane) { return pacer_.Allows(lane); }
  void ChargeLarge(Lane lane, uint32_t bytes, uint32_t window, Duration rtt) {
    shares_per_piece_ = bytes > window ? static_cast<float>(bytes) / static_cast<float>(window) : 0;
    if (bytes > window) {
      // The gap is many round trips long, so one extreme sample must not set it.
      rtt = std::clamp(rtt, control_.thresholds().low, control_.thresholds().high);
      pacer_.Charge(lane, bytes, std::min(rate_, kFractionalGain * window / cc::Seconds(rtt)));
    } else if (paced_) {
      pacer_.Charge(lane, bytes, rate_);
    }
  }

  // Call when a piece or a pull has been answered. With a share of less than a piece, only one is
  // in flight, and a pause follows its answer. The pause grows by the delay above a target, so the
  // senders wait at home and not in the switch. It also leaks, which makes all their pauses equal.
  void PauseAfter(Lane lane, Duration delay, Instant now) {
    if (shares_per_piece_ == 0) return;
    const cc::Thresholds thresholds = control_.thresholds();
    const double excess = cc::Seconds(delay - thresholds.low / 2);
    const double kept = excess < 0 ? kPauseKeptWithoutQueue : kPauseKept;
    pause_per_share_ = static_cast<float>(
        std::clamp(kept * pause_per_share_ + kPauseGain * excess / shares_per_piece_, 0.0,
                   cc::Seconds(thresholds.high)));
    pacer_.HoldUntil(
        lane, now + Duration(static_cast<int64_t>(1e9F * pause_per_share_ * shares_per_piece_)));
  }

  // The most to move in one go, so that a slow session does not arrive in lumps.
  uint32_t Quantum(uint32_t window) const {
    const double paced = paced_ ? rate_ * cc::Seconds(Burst()) : window;
    return std::max(static_cast<uint32_t>(std::min<double>(paced, window)),
                    Credits::kSmallestPiece);
  }

 private:
  // A sender hears of the queue only once for each packet. With gaps of many round trips that is
  // too seldom, and the link swings between full and idle. So shares of less than a packet count
  // fourfold, which bounds what is in flight to one receiver at four times its budget.
  static constexpr double kFractionalGain = 4;
  static constexpr double kPauseGain = 0.5;
  static constexpr double kPauseKept = 0.96;
  static constexpr double kPauseKeptWithoutQueue = 0.9;

  // The burst length. If all sessions burst at once, the queue stays below Timely's low threshold.
  Duration Burst() const { return control_.thresholds().low / 2; }

  cc::RateControl control_;
  cc::Pacer pacer_;
  double rate_ = cc::kUnlimitedRate;
  bool paced_ = false;
  const bool always_pace_;
  float shares_per_piece_ = 0;  // Zero unless the latest piece was larger than the share.
  float pause_per_share_ = 0;   // In seconds. So the pause follows the number of senders at once.
};

}  // namespace flit::internal
