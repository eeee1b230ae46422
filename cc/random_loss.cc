#include "flit/cc/random_loss.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace flit::cc {
namespace {

constexpr float kSuspiciousLosses = 3;
constexpr float kSuspicionMemoryInPackets = 1024;
constexpr uint32_t kTrialPackets = 512;
constexpr uint32_t kTrialLosses = 20;
constexpr uint32_t kPacketsInQueueToEndTrial = 32;
// The rest between trials doubles while they excuse nothing, so one mistaken trial costs little.
constexpr uint32_t kShortestRest = 128;
constexpr uint32_t kLongestRest = 4096;
constexpr uint32_t kPacketsUntilExpiry = 65'536;
// No more than this is ever excused, and a trial that loses over twice as much excuses nothing.
constexpr float kLargestShare = 0.08F;
// Random losses come in clusters, so this many unused excuses are saved up.
constexpr float kMostSavedExcuses = 8;

}  // namespace

uint32_t RandomLoss::Blame(uint32_t packets, uint32_t lost, bool has_queue) {
  if (on_trial_) {
    ContinueTrial(packets, lost, has_queue);
    return has_queue ? lost : 0;
  }
  packets_ = std::min(packets_ + packets, kPacketsUntilExpiry);
  if (packets_ == kPacketsUntilExpiry) share_ = 0;
  suspicion_ *= std::max(1 - static_cast<float>(packets) / kSuspicionMemoryInPackets, 0.0F);
  const uint32_t blamed = lost - Excuse(packets, lost);
  if (has_queue) return blamed;

  suspicion_ += static_cast<float>(blamed);
  if (packets_ < rest_) return blamed;
  if (suspicion_ < kSuspiciousLosses) return 0;
  on_trial_ = awaits_slower_packets_ = true;
  packets_ = trial_losses_ = trial_packets_in_queue_ = 0;
  return blamed;
}

uint32_t RandomLoss::Excuse(uint32_t packets, uint32_t lost) {
  if (share_ == 0) return 0;
  excuses_ = std::min(excuses_, kMostSavedExcuses) + share_ * static_cast<float>(packets);
  const uint32_t excused = std::min(lost, static_cast<uint32_t>(excuses_));
  excuses_ -= static_cast<float>(excused);
  return excused;
}

void RandomLoss::ContinueTrial(uint32_t packets, uint32_t lost, bool has_queue) {
  // The first round's packets left at the former rate.
  if (std::exchange(awaits_slower_packets_, false)) return;
  (has_queue ? trial_packets_in_queue_ : packets_) += packets;
  trial_losses_ += has_queue ? 0 : lost;
  const bool is_congested =
      trial_packets_in_queue_ > std::max(kPacketsInQueueToEndTrial, packets_ / 4);
  if (!is_congested && packets_ < kTrialPackets && trial_losses_ < kTrialLosses) return;

  // The margin allows for the smallness of the sample.
  const auto losses = static_cast<float>(trial_losses_);
  const float share = (losses + 2 * std::sqrt(losses)) / static_cast<float>(std::max(packets_, 1U));
  share_ = is_congested || share > 2 * kLargestShare ? 0 : std::min(share, kLargestShare);
  found_congestion_ = is_congested;
  on_trial_ = false;
  packets_ = 0;
  rest_ = share_ != 0 ? kShortestRest : std::clamp(2 * rest_, kShortestRest, kLongestRest);
  suspicion_ = 0;
  excuses_ = kMostSavedExcuses / 2;
}

}  // namespace flit::cc
