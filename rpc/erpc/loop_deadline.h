// Decides when a run_event_loop with a timeout ends.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "flit/transport/time.h"

namespace erpc::internal {

// How an Rpc's sessions are getting on with connecting.
struct ConnectProgress {
  uint64_t opening = 0;  // Sessions that have found their server, and await its answer.
  uint64_t found = 0;    // How often a session has found its server.
  uint64_t created = 0;
};

// eRPC connects in one exchange, so programs count on one short loop being enough. Flit needs
// several. So a loop in which a session finds its server runs over, by a little, until that server
// has answered.
class LoopDeadline {
 public:
  LoopDeadline(const ConnectProgress& progress, flit::Instant now, flit::Duration timeout)
      : progress_(progress),
        at_start_(progress),
        plain_(now + timeout),
        latest_(plain_ + std::min<flit::Duration>(timeout, kLongestTimeout) * kMostExtraTimeouts) {}

  flit::Duration LeftAt(flit::Instant now) const {
    // A program that keeps making sessions would otherwise always run over.
    const bool runs_over = progress_.opening != 0 && progress_.found != at_start_.found &&
                           progress_.created == at_start_.created;
    return (runs_over ? latest_ : plain_) - now;
  }

 private:
  static constexpr int kMostExtraTimeouts = 4;
  static constexpr std::chrono::milliseconds kLongestTimeout{250};

  const ConnectProgress& progress_;
  const ConnectProgress at_start_;
  const flit::Instant plain_;
  const flit::Instant latest_;
};

}  // namespace erpc::internal
