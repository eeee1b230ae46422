#include "flit/cc/rate_control.h"

#include <utility>

namespace flit::cc {
namespace {

// The step is at most this much of a packet per round, which scales it to slow links.
constexpr double kStepInPackets = 0.125;
// What each delivered packet adds on a calm path. Against the cut for loss, it breaks even at 1.4%:
// below that, loss without delay is taken for a bad link rather than a full one.
constexpr double kCalmGrowthPerPacket = 0.001;
constexpr double kDecreasePerLossFraction = 5;
constexpr double kLossMemoryInPackets = 256;
// A rate this far above what is delivered limits nothing.
constexpr double kHeadroom = 2;

Duration Times(Duration duration, double factor) {
  return Duration(static_cast<int64_t>(static_cast<double>(duration.count()) * factor));
}

}  // namespace

void RateControl::EndRound(const Sample& sample, Instant now) {
  const Duration length = now - std::exchange(round_began_, now);
  const uint32_t packets = std::max(packets_out_, packets_in_);
  const auto bytes = static_cast<double>(std::max(bytes_out_, bytes_in_));
  delivered_rate_ = std::max(bytes / Seconds(length), delivered_rate_ * 0.875);
  if (const double seen = packets + lost_; seen != 0) {
    loss_fraction_ += (lost_ / seen - loss_fraction_) * std::min(seen / kLossMemoryInPackets, 1.0);
  }
  thresholds_ = {
      std::max(parameters_.thresholds.low, Times(sample.base_rtt, parameters_.low_per_base_rtt)),
      std::max(parameters_.thresholds.high, Times(sample.base_rtt, parameters_.high_per_base_rtt))};

  const Duration delay = Confirm(sample.delay);
  if (unlimited() && delay < thresholds_.low && lost_ == 0) {
    timely_.Observe(sample.delay);
  } else {
    Adjust(delay, sample.packet_bytes / Seconds(std::max(delay, thresholds_.low)), packets);
  }
  bytes_out_ = bytes_in_ = packets_out_ = packets_in_ = lost_ = 0;
}

// On a calm path one slow round is more likely a host that lost its CPU unnoticed than a queue.
Duration RateControl::Confirm(Duration delay) {
  const Duration previous = std::exchange(previous_delay_, delay);
  if (calm_rounds_ == kCalm) delay = std::min(delay, previous);
  calm_rounds_ = delay < thresholds_.low ? std::min(calm_rounds_ + 1, kCalm) : 0;
  return delay;
}

void RateControl::Adjust(Duration delay, double packet_per_round, uint32_t packets) {
  // A session that sends little is not the cause of a queue, so it does not start from that little.
  const double in_use = std::max(delivered_rate_, packet_per_round);
  const double before = unlimited() ? in_use : std::min(rate_, kHeadroom * in_use);
  const bool calm = calm_rounds_ == kCalm;

  double step = std::min(parameters_.step, kStepInPackets * packet_per_round);
  if (calm) step += before * std::min(kCalmGrowthPerPacket * packets, 0.25);
  rate_ = timely_.NextRate(before, delay, thresholds_, step);
  if (lost_ != 0) {
    const double each =
        std::max(parameters_.loss_decrease, kDecreasePerLossFraction * loss_fraction_);
    rate_ = std::max(std::min(rate_, before) * (1 - each * lost_), before / 2);
  } else if (calm && rate_ > kHeadroom * delivered_rate_ && rate_ > packet_per_round) {
    rate_ = kUnlimitedRate;
  }
  rate_ = std::clamp(rate_, parameters_.min_rate, kUnlimitedRate);
}

}  // namespace flit::cc
