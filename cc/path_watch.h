// Notices when a path has become longer for good. To one session that looks just like a queue that
// others keep full, so all sessions that are in doubt slow down at the same moment: at each whole
// second of the time of day. A queue then drains, and a longer path stays as it is.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "flit/cc/time.h"

namespace flit::cc {

class PathWatch {
 public:
  bool in_doubt() const { return drain_at_ != Instant::max(); }
  bool draining() const { return drain_until_ != Instant::max(); }

  void OnSample(Duration rtt) {
    least_rtt_ = std::min(least_rtt_, rtt);
    ++samples_;
  }

  // Call when the session is held back, and its round trip is well above the base.
  void BeginDoubt(Instant now, Duration time_of_day_offset) {
    *this = {};
    const Instant earliest = now + kLeastDoubt;
    drain_at_ = earliest + kPeriod - (earliest.time_since_epoch() + time_of_day_offset) % kPeriod;
  }
  void EndDoubt() { *this = {}; }

  // `between_samples` is how long the session waits for a sample, at its present rate.
  bool BeginDrainIfDue(Instant now, Duration between_samples) {
    if (now < drain_at_ || draining()) return false;
    drain_until_ = drain_at_ + std::max(kShortestDrain, kSamplesInDrain * between_samples);
    return true;
  }
  bool HasDrained(Instant sent_at) const { return sent_at >= drain_until_; }

  // The least round trip since the doubt began, if there have been enough to tell.
  std::optional<Duration> least_rtt() const {
    return samples_ >= kSamplesInDrain ? std::optional(least_rtt_) : std::nullopt;
  }

 private:
  static constexpr Duration kPeriod = std::chrono::seconds(1);
  static constexpr Duration kLeastDoubt = std::chrono::milliseconds(500);
  // Longer than the disagreement between clocks that NTP keeps.
  static constexpr Duration kShortestDrain = std::chrono::milliseconds(10);
  static constexpr int kSamplesInDrain = 8;

  Instant drain_at_ = Instant::max();
  Instant drain_until_ = Instant::max();
  Duration least_rtt_ = Duration::max();
  int64_t samples_ = 0;
};

}  // namespace flit::cc
