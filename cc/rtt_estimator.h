#pragma once

#include <algorithm>

#include "flit/cc/time.h"

namespace flit::cc {

// The smoothed round-trip time and its variation, with the gains of RFC 6298.
class RttEstimator {
 public:
  void AddSample(Duration rtt) {
    rtt = std::max(rtt, Duration(1));
    if (!has_sample()) {
      smoothed_ = minimum_ = rtt;
      variation_ = rtt / 2;
      return;
    }
    minimum_ = std::min(minimum_, rtt);
    variation_ += (std::chrono::abs(rtt - smoothed_) - variation_) / 4;
    smoothed_ += (rtt - smoothed_) / 8;
  }

  bool has_sample() const { return smoothed_ != Duration::zero(); }
  Duration smoothed() const { return smoothed_; }
  Duration minimum() const { return minimum_; }

  // An answer that takes longer than this is probably lost. A steady path has no variation, so
  // the margin never falls below half a round trip.
  Duration Timeout() const { return smoothed_ + std::max(4 * variation_, smoothed_ / 2); }

 private:
  Duration smoothed_{};
  Duration variation_{};
  Duration minimum_{};
};

}  // namespace flit::cc
