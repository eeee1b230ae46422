// The schedule of an open loop: when each call is due, counted from the loop's start.
#pragma once

#include <cstdint>
#include <random>

#include "flit/transport/time.h"

namespace flit::bench {

class Arrivals {
 public:
  Arrivals(uint64_t per_second, bool evenly, uint64_t seed)
      : mean_gap_ns_(1e9 / static_cast<double>(per_second)), evenly_(evenly), random_(seed) {
    due_ns_ = mean_gap_ns_ * (evenly_ ? 0.5 : gap_(random_));
  }

  Duration due() const { return Duration(static_cast<int64_t>(due_ns_)); }

  void Advance() { due_ns_ += mean_gap_ns_ * (evenly_ ? 1 : gap_(random_)); }

  // How many more are due before `end`. For a Poisson process, how many are expected.
  uint64_t CountBefore(Duration end) const {
    if (due() >= end) return 0;
    return 1 + static_cast<uint64_t>(static_cast<double>((end - due()).count() - 1) / mean_gap_ns_);
  }

 private:
  double mean_gap_ns_;
  bool evenly_;
  double due_ns_ = 0;  // A double, because rounding to nanoseconds would distort a high rate.
  std::mt19937_64 random_;
  std::exponential_distribution<double> gap_;
};

}  // namespace flit::bench
