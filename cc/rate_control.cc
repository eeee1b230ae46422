#include "flit/cc/rate_control.h"

#include <utility>

namespace flit::cc {
namespace {

// The step is at most this much of a packet per round, which scales it to slow links.
constexpr double kStepInPackets = 1.0 / 128;
// The fraction by which each delivered packet raises the rate while delay stays low. This outweighs
// the cuts for up to 1.4% loss, which without delay suggests a bad link, not a full one.
constexpr double kCalmGrowthPerPacket = 0.001;
constexpr double kLosslessGrowthPerPacket = 0.004;
constexpr double kDecreasePerLossFraction = 5;
constexpr double kLossMemoryInPackets = 256;
constexpr double kNegligibleLoss = 0.002;
// Below this loss, and with no delay, a session keeps at least one packet each round trip, like
// TCP's smallest window. A bad link would otherwise hold it at the lowest rate.
constexpr double kHeavyLoss = 0.2;
constexpr int kMostTripsPerRound = 4;
// A rate that is this many times the delivered rate no longer limits the session.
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
  RebaseIfStarved(sample, now);
  thresholds_ = {
      std::max(parameters_.thresholds.low, Times(base_rtt_, parameters_.low_per_base_rtt)),
      std::max(parameters_.thresholds.high, Times(base_rtt_, parameters_.high_per_base_rtt))};

  const Duration delay = Confirm(sample.delay);
  if (unlimited() && delay < thresholds_.low && lost_ == 0) {
    timely_.Observe(sample.delay);
  } else {
    Adjust(delay, sample, packets);
  }
  quiet_ =
      parameters_.bypass && unlimited() && calm_rounds_ == kCalm && sample.delay < thresholds_.low;
  bytes_out_ = bytes_in_ = packets_out_ = packets_in_ = lost_ = 0;
}

// If a second at the lowest rate has not lowered the delay, the path has become longer. A milder
// test would also pass in a large incast, and its queue would then keep growing.
void RateControl::RebaseIfStarved(const Sample& sample, Instant now) {
  if (rate_ > parameters_.min_rate || lost_ != 0) {
    starved_since_ = Instant::max();
  } else if (starved_since_ == Instant::max()) {
    starved_since_ = now;
    starved_rtt_ = sample.rtt;
  } else {
    starved_rtt_ = std::min(starved_rtt_, sample.rtt);
    if (now - starved_since_ < std::chrono::seconds(1)) return;
    base_rtt_ = starved_rtt_;
    starved_since_ = Instant::max();
  }
}

// After a run of low delays, it takes two slow rounds to count. A single one is more likely a host
// that lost its CPU than a queue.
Duration RateControl::Confirm(Duration delay) {
  const Duration previous = std::exchange(previous_delay_, delay);
  if (calm_rounds_ == kCalm) delay = std::min(delay, previous);
  calm_rounds_ = delay < thresholds_.low ? std::min(calm_rounds_ + 1, kCalm) : 0;
  return delay;
}

void RateControl::Adjust(Duration delay, const Sample& sample, uint32_t packets) {
  const double packet_per_round = sample.packet_bytes / Seconds(std::max(delay, thresholds_.low));
  // A session that sends little did not cause the queue, so cuts start from at least a packet a
  // round.
  const double in_use = std::max(delivered_rate_, packet_per_round);
  const double before = unlimited() ? in_use : std::min(rate_, kHeadroom * in_use);
  const bool calm = calm_rounds_ == kCalm;

  double step = std::min(parameters_.step, kStepInPackets * packet_per_round);
  const bool lossless = loss_fraction_ < kNegligibleLoss;
  const double growth = lossless ? kLosslessGrowthPerPacket : kCalmGrowthPerPacket;
  if (calm) step += before * std::min(growth * packets, 0.25);
  rate_ = timely_.NextRate(before, delay, thresholds_, step);
  if (lost_ != 0) {
    const double each =
        std::max(parameters_.loss_decrease, kDecreasePerLossFraction * loss_fraction_);
    const double packet_per_trip =
        sample.packet_bytes / Seconds(std::max(sample.rtt, thresholds_.low / kMostTripsPerRound));
    const double spared = calm && loss_fraction_ < kHeavyLoss ? packet_per_trip : 0;
    rate_ = std::max(
        {std::min(rate_, before) * (1 - each * lost_), before / 2, std::min(rate_, spared)});
  } else if (calm && lossless && rate_ > kHeadroom * delivered_rate_ && rate_ > packet_per_round) {
    rate_ = kUnlimitedRate;
  }
  rate_ = std::clamp(rate_, parameters_.min_rate, kUnlimitedRate);
}

}  // namespace flit::cc
