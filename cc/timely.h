// Timely's rule for the next rate (Mittal et al., SIGCOMM 2015), with the patch that gives it one
// fixed point and so makes it fair (Zhu et al., CoNEXT 2016). RateControl decides when to apply it.
#pragma once

#include "flit/cc/time.h"

namespace flit::cc {

// Rates are in bytes per second throughout this folder.
struct TimelyParameters {
  Duration gradient_unit;  // The change in RTT that counts as a gradient of one.
  double smoothing;        // Alpha: the weight of the newest change in RTT.
  double decrease;         // Beta, between the thresholds.
  double high_decrease;    // Beta, above the high threshold.
  int hyperactive_after;   // Falling samples in a row, after which the step is multiplied.
  int hyperactive_factor;
  bool fairness_patch;
};

struct Thresholds {
  Duration low;
  Duration high;
};

class Timely {
 public:
  explicit Timely(const TimelyParameters& parameters) : parameters_(parameters) {}

  // Never less than half of `rate`. `step` is the additive increase, delta.
  double NextRate(double rate, Duration rtt, Thresholds thresholds, double step);

  // Call this while NextRate is bypassed. Otherwise the next sample would be compared with a stale
  // one, and look like a sudden jump.
  void Observe(Duration rtt) {
    previous_ = rtt;
    change_ = 0;
    falling_ = 0;
  }

 private:
  const TimelyParameters& parameters_;
  Duration previous_{};
  double change_ = 0;  // Smoothed, in seconds.
  int falling_ = 0;
};

}  // namespace flit::cc
