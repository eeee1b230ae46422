// Decides a session's sending rate from its delay, its losses and its congestion marks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "flit/cc/path_watch.h"
#include "flit/cc/random_loss.h"
#include "flit/cc/time.h"
#include "flit/cc/timely.h"

namespace flit::cc {

// Faster than any link. A session at this rate is not paced.
inline constexpr double kUnlimitedRate = 1e12;

struct RateParameters {
  TimelyParameters timely;
  Thresholds thresholds;  // Minimums. The multiples below raise them with the base RTT.
  double low_per_base_rtt;
  double high_per_base_rtt;
  double step;  // The most that one round adds.
  double min_rate;
  double loss_decrease;  // The least that one lost packet takes off.
  bool bypass;           // Skip Timely while the rate is unlimited and the delay low.
  // Delay this far above the base may come from the hosts or from large packets, and not a queue.
  Duration queue_margin = {};
  Duration time_of_day_offset = {};
};

// It applies Timely, and cuts for loss and marks, once a round: a round trip, or the low threshold
// if that is longer. It needs no link speed. It starts unlimited, drops to the rate that it has
// seen delivered when there is congestion, and is unlimited again when that has passed. While there
// is no sign of congestion a round also lasts several packets, so a seldom-used session does not
// end one per call.
class RateControl {
 public:
  struct Sample {
    Instant sent_at;
    Duration delay;  // The RTT, less whatever may have been spent waiting for either host.
    Duration rtt;
    uint32_t packet_bytes;  // The largest packet that the path carries.
  };

  // The path's base RTT is at most `first_rtt`.
  RateControl(const RateParameters& parameters, Duration first_rtt, Instant now)
      : round_began_(now),
        base_rtt_(first_rtt),
        thresholds_(parameters.thresholds),
        quiet_(parameters.bypass),
        parameters_(parameters),
        timely_(parameters.timely) {}

  double rate() const { return std::min({rate_, trial_rate_, drain_rate_}); }
  bool unlimited() const { return rate_ >= kUnlimitedRate; }
  Duration base_rtt() const { return base_rtt_; }
  Thresholds thresholds() const { return thresholds_; }

  // One rate serves both directions, so the busier one counts.
  void OnSentPacketArrived(uint32_t bytes) {
    bytes_out_ += bytes;
    ++packets_out_;
  }
  void OnPacketReceived(uint32_t bytes) {
    bytes_in_ += bytes;
    ++packets_in_;
  }
  void OnLoss(uint32_t packets) {
    lost_ += packets;
    quiet_ = false;
  }

  // Call when a packet that was taken for lost has arrived. It undoes the latest run of cuts.
  void OnFalseLoss(Instant now);
  // How much a round trip can vary with no queue.
  void SetJitter(Duration jitter) { jitter_ = jitter; }
  void OnMark() {
    ++marks_;
    quiet_ = false;
  }

  // The start of OnSample. If it returns true, there is no more to do.
  bool TakeIfQuiet(Duration delay, Duration rtt) {
    base_rtt_ = std::min(base_rtt_, rtt);
    return quiet_ && delay < thresholds_.low && packets_out_ < kPacketsInQuietRound;
  }

  void OnSample(const Sample& sample, Instant now) {
    if (TakeIfQuiet(sample.delay, sample.rtt)) return;
    least_delay_ = std::min(least_delay_, sample.delay);
    path_.OnSample(sample.rtt);
    if (path_.draining() && !path_.HasDrained(sample.sent_at)) return;
    if (sample.sent_at >= round_began_ && now - round_began_ >= thresholds_.low) {
      EndRound(sample, now);
    } else if (!parameters_.bypass && unlimited()) [[unlikely]] {
      timely_.NextRate(rate_, sample.delay, thresholds_, parameters_.step);
    }
  }

 private:
  void EndRound(const Sample& sample, Instant now);
  void WatchPath(const Sample& sample, Instant now);
  void FollowTrial(bool was_on_trial, const Sample& sample);
  double PacketPerRound(const Sample& sample) const;
  double RateInUse(const Sample& sample) const;
  Duration EmptyPathDelay() const;
  void UpdateThresholds();
  Duration Confirm(Duration delay);
  void Adjust(Duration delay, const Sample& sample, uint32_t packets, bool has_queue);

  static constexpr int kCalm = 5;
  static constexpr uint32_t kPacketsInQuietRound = 16;

  // Every packet uses these.
  Instant round_began_;
  uint64_t bytes_out_ = 0;
  uint64_t bytes_in_ = 0;
  uint32_t packets_out_ = 0;
  uint32_t packets_in_ = 0;
  Duration base_rtt_;
  double rate_ = kUnlimitedRate;
  Thresholds thresholds_;
  bool quiet_;  // The rate is unlimited, and the latest rounds had neither delay nor loss.

  uint32_t lost_ = 0;
  const RateParameters& parameters_;
  Timely timely_;
  RandomLoss random_loss_;
  PathWatch path_;
  // Lower limits, while RandomLoss has a trial and while PathWatch has a drain.
  double trial_rate_ = kUnlimitedRate;
  double drain_rate_ = kUnlimitedRate;
  Duration least_delay_ = Duration::max();  // In this round.
  uint32_t marks_ = 0;
  bool lost_in_doubt_ = false;
  // Set when a queue overflows or marks, and counted down in rounds without one.
  uint8_t wary_rounds_ = 0;
  bool has_marks_ = false;  // It was a mark that last set `wary_rounds_`.
  uint8_t rounds_with_headroom_ = 0;
  Duration jitter_{};
  uint8_t rounds_since_loss_ = UINT8_MAX;
  double rate_before_losses_ = 0;
  Instant undos_began_{};
  double delivered_rate_ = 0;  // A recent peak, so that one idle round does not lower it much.
  double mean_rate_ = 0;
  Duration drained_rtt_{};  // The least since a drain that left the base as it was.
  double loss_fraction_ = 0;
  Duration previous_delay_{};
  int calm_rounds_ = kCalm;
};

}  // namespace flit::cc
