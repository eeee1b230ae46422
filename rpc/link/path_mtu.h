// Finds the largest packet that a path carries both ways, and whether it carries offloaded runs of
// packets, with probes that the server echoes.
#pragma once

#include <cstdint>

#include "flit/transport/time.h"

namespace flit::internal {

// The size starts small and grows only when a probe is echoed. Under repeated loss the size in use
// is probed again, and the search starts over if it no longer passes. If it does pass, a run of two
// probes follows. Runs that fail several times while single probes pass are being dropped.
class PathMtu {
 public:
  explicit PathMtu(uint32_t ceiling, uint32_t tag_bytes = 0);

  uint32_t size() const { return room_ + tag_bytes_; }
  uint32_t room() const { return room_; }  // The size without the authentication tag.

  // Nothing is probed until a session shows that it could use larger packets.
  bool searching_begun() const { return begun_; }
  void BeginSearch(uint32_t first_hop_limit);

  // The size of the probe to send now, or zero.
  uint32_t ProbeDue(Instant now) {
    if (now >= search_again_at_) [[unlikely]]
      Search();
    return in_flight_ ? 0 : candidate_;
  }
  bool probes_in_run() const { return in_run_; }
  void OnProbeSent() {
    in_flight_ = true;
    echoed_ = false;
  }
  void OnEcho(uint32_t size) { echoed_ |= size == candidate_; }
  // The echo precedes the probe's acknowledgement, so by now it has come or is lost.
  void OnProbeResolved(Instant now);

  void OnLoss(Instant now);
  bool drops_runs() const { return drops_runs_; }

 private:
  void ChooseSize();
  void Search();
  void Try(uint32_t candidate);
  Duration NextSearchDelay();
  void OnSizeResolved();
  void OnRunResolved(Instant now);

  uint32_t base_;
  uint32_t ceiling_;
  uint32_t tag_bytes_;
  uint32_t proven_;  // Where runs are dropped, the size in use may be a little less.
  uint32_t room_;
  uint32_t candidate_ = 0;
  Instant search_again_at_ = kNever;
  Instant next_run_test_{};
  uint8_t failures_ = 0;
  uint8_t run_failures_ = 0;
  uint8_t losses_ = 0;
  uint8_t full_run_losses_ = 0;
  uint8_t tests_passed_ = 0;
  uint8_t lossy_searches_ = 0;
  bool lost_others_ = false;  // While probing.
  bool run_test_due_ = false;
  bool in_run_ = false;
  bool drops_runs_ = false;
  bool begun_ = false;
  bool in_flight_ = false;
  bool echoed_ = false;
};

}  // namespace flit::internal
