// Tells the loss of a bad link from the loss of a full one. Loss that congestion causes comes with
// a queue, or stops when the session slows down. Loss that does neither is random.
#pragma once

#include <cstdint>

namespace flit::cc {

// A stray loss with no queue counts for nothing. When such losses keep coming, a trial follows,
// in which the session sends more slowly for a few hundred packets. The share of them that is lost
// is then excused for a while.
class RandomLoss {
 public:
  // Takes a round's packets, `lost` among them, and returns the losses that count as congestion.
  uint32_t Blame(uint32_t packets, uint32_t lost, bool has_queue);

  bool on_trial() const { return on_trial_; }
  bool found_congestion() const { return found_congestion_; }  // In the latest trial.
  double share() const { return share_; }

 private:
  uint32_t Excuse(uint32_t packets, uint32_t lost);
  void ContinueTrial(uint32_t packets, uint32_t lost, bool has_queue);

  bool on_trial_ = false;
  bool found_congestion_ = false;
  bool awaits_slower_packets_ = false;
  uint32_t packets_ = 0;  // In the trial, or since the latest.
  uint32_t rest_ = 0;     // How many packets must pass before the next trial.
  uint32_t trial_losses_ = 0;
  uint32_t trial_packets_in_queue_ = 0;
  float suspicion_ = 0;  // Recent losses that no queue explains.
  float share_ = 0;
  float excuses_ = 0;
};

}  // namespace flit::cc
