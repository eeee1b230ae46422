// Decides a session's sending rate from its delay and its losses.
#pragma once

#include <algorithm>
#include <cstdint>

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
};

// It applies Timely, and cuts for loss, once a round: a round trip, or the low threshold if that is
// longer. It needs no link speed. It starts unlimited, drops to the rate that it has seen delivered
// when there is congestion, and is unlimited again when that has passed. While there is no sign of
// congestion a round also lasts several packets, so a seldom-used session does not end one per
// call.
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

  double rate() const { return rate_; }
  bool unlimited() const { return rate_ >= kUnlimitedRate; }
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

  // The start of OnSample. If it returns true, there is no more to do.
  bool TakeIfQuiet(Duration delay, Duration rtt) {
    base_rtt_ = std::min(base_rtt_, rtt);
    return quiet_ && delay < thresholds_.low && packets_out_ < kPacketsInQuietRound;
  }

  void OnSample(const Sample& sample, Instant now) {
    if (TakeIfQuiet(sample.delay, sample.rtt)) return;
    if (sample.sent_at >= round_began_ && now - round_began_ >= thresholds_.low) {
      EndRound(sample, now);
    } else if (!parameters_.bypass && unlimited()) [[unlikely]] {
      timely_.NextRate(rate_, sample.delay, thresholds_, parameters_.step);
    }
  }

 private:
  void EndRound(const Sample& sample, Instant now);
  void RebaseIfStarved(const Sample& sample, Instant now);
  Duration Confirm(Duration delay);
  void Adjust(Duration delay, const Sample& sample, uint32_t packets);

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
  // Since when the rate has been at its floor, and the least RTT since.
  Instant starved_since_ = Instant::max();
  Duration starved_rtt_{};
  double delivered_rate_ = 0;  // A recent peak, so that one idle round does not lower it much.
  double loss_fraction_ = 0;
  Duration previous_delay_{};
  int calm_rounds_ = kCalm;
};

}  // namespace flit::cc
