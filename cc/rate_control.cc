#include "flit/cc/rate_control.h"

#include <utility>

namespace flit::cc {
namespace {

// The step is at most this much of a packet per round, which scales it to slow links.
constexpr double kStepInPackets = 1.0 / 128;
// The fraction by which each delivered packet raises the rate while delay stays low.
constexpr double kCalmGrowthPerPacket = 0.001;
constexpr double kLosslessGrowthPerPacket = 0.004;
constexpr double kDecreasePerLossFraction = 5;
constexpr double kLossMemoryInPackets = 256;
constexpr double kNegligibleLoss = 0.002;
// Below this loss, and with no delay, a session keeps at least one packet each round trip, like
// TCP's smallest window, or each round where there are signs of a queue. A bad link would otherwise
// hold it at the lowest rate.
constexpr double kHeavyLoss = 0.2;
constexpr int kMostTripsPerRound = 4;
// Behind a queue that overflows or marks, a round adds at most this many packets. With the cut for
// a loss, that takes no more than a TCP flow would.
constexpr double kPacketsAddedBesideTcp = 0.05;
// Marks cost nothing, so sessions can afford larger steps, which make their rates equal sooner.
constexpr double kStepsWithMarks = 3;
constexpr double kDecreaseIfAllMarked = 0.06;
constexpr uint8_t kWaryRounds = 200;
constexpr uint8_t kRoundsToUndo = 8;
// On a path that both reorders and drops, more would undo cuts that were needed.
constexpr Duration kBetweenUndos = std::chrono::seconds(1);
constexpr double kShareOnTrial = 0.75;
constexpr double kShareInDrain = 0.5;
constexpr double kPacketsInFlightWhenStarved = 4;
// A rate that is this many times the delivered rate no longer limits the session.
constexpr double kHeadroom = 2;
// A shaper's bucket can hide such a rate for a few rounds. Lifting the limit then would send a
// whole window into its queue.
constexpr uint8_t kRoundsToLiftLimit = 16;

Duration Times(Duration duration, double factor) {
  return Duration(static_cast<int64_t>(static_cast<double>(duration.count()) * factor));
}

}  // namespace

void RateControl::EndRound(const Sample& sample, Instant now) {
  const Duration length = now - std::exchange(round_began_, now);
  const uint32_t packets = std::max(packets_out_, packets_in_);
  const auto bytes = static_cast<double>(std::max(bytes_out_, bytes_in_));
  mean_rate_ += (bytes / Seconds(length) - mean_rate_) / 4;
  drained_rtt_ = std::min(drained_rtt_, sample.rtt);
  delivered_rate_ = std::max(bytes / Seconds(length), delivered_rate_ * 0.875);
  const bool was_on_trial = random_loss_.on_trial();
  // The least delay allows for jitter. A trial is stricter, since it must not be fooled.
  const bool has_queue = (was_on_trial ? sample.delay : least_delay_) > EmptyPathDelay();
  const uint32_t seen = packets + lost_;
  lost_ = random_loss_.Blame(seen, lost_, has_queue);
  if (seen != 0) {
    loss_fraction_ +=
        (1.0 * lost_ / seen - loss_fraction_) * std::min(seen / kLossMemoryInPackets, 1.0);
  }
  if (marks_ != 0 || (lost_ != 0 && has_queue)) {
    wary_rounds_ = kWaryRounds;
    has_marks_ = lost_ == 0;
  } else if (wary_rounds_ != 0 && !has_queue) {
    has_marks_ &= --wary_rounds_ != 0;
  }
  if (lost_ != 0 && rounds_since_loss_ > kRoundsToUndo) rate_before_losses_ = rate_;
  rounds_since_loss_ = lost_ != 0 ? 0 : std::min(rounds_since_loss_ + 1, UINT8_MAX);
  UpdateThresholds();

  const Duration delay = Confirm(sample.delay);
  if (unlimited() && delay < thresholds_.low && lost_ == 0 && marks_ == 0) {
    timely_.Observe(sample.delay);
  } else {
    Adjust(delay, sample, packets, has_queue);
  }
  FollowTrial(was_on_trial, sample);
  WatchPath(sample, now);
  // The rate must not grow unseen during a trial.
  rate_ = std::min(rate_, trial_rate_ / kShareOnTrial);
  quiet_ =
      parameters_.bypass && unlimited() && calm_rounds_ == kCalm && sample.delay < thresholds_.low;
  bytes_out_ = bytes_in_ = packets_out_ = packets_in_ = lost_ = marks_ = 0;
  least_delay_ = Duration::max();
}

void RateControl::OnFalseLoss(Instant now) {
  // The reordering takes some round trips to learn, and meanwhile every false loss is undone.
  if (now - undos_began_ >= kBetweenUndos) undos_began_ = now;
  if (now - undos_began_ > kRoundsToUndo * thresholds_.low) return;
  lost_ = 0;
  if (rounds_since_loss_ > kRoundsToUndo) return;
  if (!path_.draining()) rate_ = std::max(rate_, rate_before_losses_);
  trial_rate_ = kUnlimitedRate;
  random_loss_ = {};
  loss_fraction_ = 0;
  wary_rounds_ = 0;
  has_marks_ = false;
}

// The most delay that does not show a queue.
Duration RateControl::EmptyPathDelay() const {
  const Duration least = std::max(base_rtt_, drained_rtt_);
  return least + least / 4 + parameters_.queue_margin + jitter_;
}

void RateControl::UpdateThresholds() {
  thresholds_ = {
      std::max(parameters_.thresholds.low, Times(base_rtt_, parameters_.low_per_base_rtt)),
      std::max(parameters_.thresholds.high, Times(base_rtt_, parameters_.high_per_base_rtt))};
}

double RateControl::PacketPerRound(const Sample& sample) const {
  return sample.packet_bytes / Seconds(std::max(sample.delay, thresholds_.low));
}

// A session that sends little did not cause the queue, so cuts start from at least a packet a
// round.
double RateControl::RateInUse(const Sample& sample) const {
  return std::max(delivered_rate_, PacketPerRound(sample));
}

void RateControl::FollowTrial(bool was_on_trial, const Sample& sample) {
  if (random_loss_.on_trial() == was_on_trial) return;
  if (!was_on_trial) {
    trial_rate_ = std::max(kShareOnTrial * std::min(rate_, mean_rate_), PacketPerRound(sample));
    return;
  }
  trial_rate_ = kUnlimitedRate;
  if (random_loss_.share() != 0) {
    // The earlier cuts were needless.
    loss_fraction_ = 0;
    rate_ = calm_rounds_ == kCalm ? kUnlimitedRate : rate_;
    wary_rounds_ = 0;
  }
}

void RateControl::WatchPath(const Sample& sample, Instant now) {
  const Duration near_base = std::min(EmptyPathDelay(), thresholds_.low / 4 * 3);
  const std::optional<Duration> least = path_.least_rtt();
  lost_in_doubt_ |= lost_ != 0;
  if (path_.draining()) {
    // Loss means that the queue is full, unless this session sends too little to be its cause.
    const bool is_starved =
        delivered_rate_ * Seconds(sample.rtt) < kPacketsInFlightWhenStarved * sample.packet_bytes;
    if (least && *least <= thresholds_.low / 8 * 7) {
      // So small a rise leaves room below the threshold. It may be only the time that large
      // packets take on a slow link, and higher thresholds would then give an unfair share.
      drained_rtt_ = *least;
    } else if (least && (!lost_in_doubt_ || is_starved)) {
      base_rtt_ = *least;
      UpdateThresholds();
      if (sample.delay < thresholds_.low && !lost_in_doubt_) {
        rate_ = kUnlimitedRate;
        calm_rounds_ = kCalm;
      }
    }
    path_.EndDoubt();
    drain_rate_ = kUnlimitedRate;
  } else if (unlimited() || sample.rtt <= near_base || (least && *least <= near_base)) {
    path_.EndDoubt();
  } else if (!path_.in_doubt()) {
    path_.BeginDoubt(now, parameters_.time_of_day_offset);
    lost_in_doubt_ = false;
  } else {
    const double slower = kShareInDrain * std::min(rate_, RateInUse(sample));
    const Duration per_packet(
        static_cast<int64_t>(1e9 * std::min(sample.packet_bytes, 4096U) / slower));
    if (path_.BeginDrainIfDue(now, std::max(sample.rtt, per_packet))) drain_rate_ = slower;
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

void RateControl::Adjust(Duration delay, const Sample& sample, uint32_t packets, bool has_queue) {
  const double packet_per_round = sample.packet_bytes / Seconds(std::max(delay, thresholds_.low));
  const double in_use = std::max(delivered_rate_, packet_per_round);
  // Behind a long queue, whatever is sent above the delivered rate only makes it longer.
  const double headroom = unlimited() || delay > thresholds_.high ? 1 : kHeadroom;
  const double before = std::min(rate_, headroom * in_use);
  const bool calm = calm_rounds_ == kCalm;

  const bool lossless = loss_fraction_ < kNegligibleLoss && wary_rounds_ == 0;
  double growth =
      std::min((lossless ? kLosslessGrowthPerPacket : kCalmGrowthPerPacket) * packets, 0.25);
  if (wary_rounds_ != 0) growth = std::min(growth, kPacketsAddedBesideTcp / std::max(packets, 1U));
  const double step = std::min(parameters_.step, kStepInPackets * packet_per_round) *
                          (has_marks_ ? kStepsWithMarks : 1) +
                      (calm ? before * growth : 0);
  rate_ = timely_.NextRate(before, delay, thresholds_, step);
  if (lost_ != 0) {
    const double each =
        std::max(parameters_.loss_decrease, kDecreasePerLossFraction * loss_fraction_);
    const double packet_per_trip =
        sample.packet_bytes / Seconds(std::max(sample.rtt, thresholds_.low / kMostTripsPerRound));
    const bool is_crowded = has_queue || random_loss_.found_congestion();
    const double fewest = is_crowded ? packet_per_round : packet_per_trip;
    const double spared = calm && loss_fraction_ < kHeavyLoss ? fewest : 0;
    rate_ = std::max(
        {std::min(rate_, before) * (1 - each * lost_), before / 2, std::min(rate_, spared)});
  } else if (marks_ != 0) {
    rate_ = std::min(rate_, before + step) *
            (1 - kDecreaseIfAllMarked * marks_ / std::max(packets, marks_));
  }
  const bool limits_nothing = calm && lossless && lost_ == 0 && marks_ == 0 &&
                              rate_ > kHeadroom * delivered_rate_ && rate_ > packet_per_round;
  rounds_with_headroom_ = limits_nothing ? rounds_with_headroom_ + 1 : 0;
  if (rounds_with_headroom_ >= kRoundsToLiftLimit) rate_ = kUnlimitedRate;
  rate_ = std::clamp(rate_, parameters_.min_rate, kUnlimitedRate);
}

}  // namespace flit::cc
