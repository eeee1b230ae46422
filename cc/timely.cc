#include "flit/cc/timely.h"

#include <algorithm>

namespace flit::cc {

double Timely::NextRate(double rate, Duration rtt, Thresholds thresholds, double step) {
  const TimelyParameters& p = parameters_;
  change_ += p.smoothing * (Seconds(rtt - previous_) - change_);
  falling_ = rtt < previous_ ? std::min(falling_ + 1, p.hyperactive_after) : 0;
  previous_ = rtt;

  if (rtt < thresholds.low) return rate + step;
  const double gradient = change_ / Seconds(p.gradient_unit);
  if (falling_ == p.hyperactive_after) step *= p.hyperactive_factor;
  double next = 0;
  if (rtt > thresholds.high) {
    next = rate * (1 - p.high_decrease * (1 - Seconds(thresholds.high) / Seconds(rtt)));
  } else if (p.fairness_patch) {
    const double weight = std::clamp(2 * gradient + 0.5, 0.0, 1.0);
    const double error = Seconds(rtt - thresholds.low) / Seconds(thresholds.low);
    next = step * (1 - weight) + rate * (1 - p.decrease * weight * error);
  } else {
    next = gradient <= 0 ? rate + step : rate * (1 - p.decrease * gradient);
  }
  return std::max(next, rate / 2);
}

}  // namespace flit::cc
