// Divides the bytes that may be in flight towards one receiver equally among the sessions that
// have data waiting. A claim that is not renewed lapses, so a vanished sender needs no clean-up.
#pragma once

#include <algorithm>
#include <cstdint>

#include "flit/cc/time.h"

namespace flit::cc {

class CreditBudget {
 public:
  class Claim {
    friend class CreditBudget;
    uint64_t epoch_ : 63 = 0;  // The epoch in which it was last renewed. Zero: not lately.
    bool counted_ : 1 = false;
  };

  CreditBudget(uint32_t total, uint32_t per_session) : total_(total), per_session_(per_session) {}

  // Records whether the claim's session has data waiting.
  void Update(Claim& claim, bool waiting, Instant now) {
    if (!waiting && claim.epoch_ == 0) return;
    if (now >= epoch_end_) StartEpoch(now);
    Withdraw(claim);
    if (waiting) {
      claim.epoch_ = epoch_;
      claim.counted_ = true;
      ++current_;
    } else if (claim.epoch_ + 1 < epoch_) {
      claim.epoch_ = 0;
    }
  }

  void Withdraw(Claim& claim) {
    if (!claim.counted_) return;
    claim.counted_ = false;
    if (claim.epoch_ == epoch_) --current_;
    if (claim.epoch_ + 1 == epoch_) --previous_;
  }

  // The session's credit in bytes: zero unless it has had data waiting lately. One that has just
  // run out of data keeps its share, so that a series of large calls does not start each from zero.
  uint32_t Share(const Claim& claim) const {
    if (claim.epoch_ == 0) return 0;
    const uint32_t sharers = std::max(claimants() + (claim.counted_ ? 0 : 1), 1U);
    return std::clamp(total_ / sharers, 1U, per_session_);
  }

  uint32_t claimants() const { return previous_ + current_; }
  uint32_t total() const { return total_; }

 private:
  void StartEpoch(Instant now) {
    // Long enough for every claimant to get a packet through, even on a 200 Mb/s link.
    const Duration length =
        std::max<Duration>(std::chrono::milliseconds(10), claimants() * kTimePerClaimant);
    const bool skipped_one = now - length >= epoch_end_;
    epoch_ += skipped_one ? 2 : 1;
    previous_ = skipped_one ? 0 : current_;
    current_ = 0;
    epoch_end_ = now + length;
  }

  static constexpr Duration kTimePerClaimant = std::chrono::microseconds(200);

  uint32_t total_;
  uint32_t per_session_;
  uint64_t epoch_ = 1;
  Instant epoch_end_{};
  uint32_t previous_ = 0;  // Claims last renewed in the epoch before this one.
  uint32_t current_ = 0;
};

}  // namespace flit::cc
