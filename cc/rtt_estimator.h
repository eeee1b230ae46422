// The smoothed round-trip time and its variation, with the gains of RFC 6298.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "flit/cc/time.h"

namespace flit::cc {

class RttEstimator {
 public:
  void AddSample(Duration rtt) {
    latest_ = rtt = std::max(rtt, Duration(1));
    if (samples_++ == 0) {
      smoothed_ = minimum_ = rtt;
      variation_ = rtt / 2;
      return;
    }
    minimum_ = std::min(minimum_, rtt);
    const int64_t error = (rtt - smoothed_).count();
    variation_ += Duration((std::abs(error) - variation_.count()) >> 2);
    smoothed_ += Duration(error >> 3);
  }

  bool has_sample() const { return samples_ != 0; }
  uint64_t samples() const { return samples_; }
  Duration latest() const { return latest_; }
  Duration smoothed() const { return smoothed_; }
  Duration minimum() const { return minimum_; }

  // An answer that takes longer than this is probably lost. A steady path has no variation, so
  // the margin never falls below half a round trip.
  Duration Timeout() const { return smoothed_ + std::max(4 * variation_, smoothed_ / 2); }

 private:
  Duration smoothed_{};
  Duration variation_{};
  Duration minimum_{};
  Duration latest_{};
  uint64_t samples_ = 0;
};

}  // namespace flit::cc
