// Decides when the floor resends, and when it gives up on its peer.
#pragma once

#include <sched.h>

#include <cstdint>

#include "absl/status/status.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/transport/time.h"

namespace flit::bench {

// Times how long the peer has been quiet, without reading the clock while packets flow.
class Silence {
 public:
  enum class Verdict : uint8_t { kWait, kResend, kGiveUp };

  explicit Silence(bool shares_cpu) : shares_cpu_(shares_cpu) {}

  void Break() { polls_ = 0; }

  // Call after each poll that brought nothing new.
  Verdict Extend() {
    if (shares_cpu_) sched_yield();
    if (++polls_ % kPollsPerReading != 0) return Verdict::kWait;
    const Instant now = Instant::clock::now();
    if (polls_ == kPollsPerReading) began_ = resent_ = now;
    if (now - began_ >= kGiveUpAfter || apps::StopRequested()) return Verdict::kGiveUp;
    if (now - resent_ < kResendAfter) return Verdict::kWait;
    resent_ = now;
    return Verdict::kResend;
  }

 private:
  static constexpr uint64_t kPollsPerReading = 256;
  // Longer than the scheduler usually keeps the peer off its CPU.
  static constexpr Duration kResendAfter = std::chrono::milliseconds(10);
  static constexpr Duration kGiveUpAfter = std::chrono::seconds(3);

  bool shares_cpu_;
  uint64_t polls_ = 0;
  Instant began_;
  Instant resent_;
};

// What a client reports after Verdict::kGiveUp.
inline absl::Status PeerWentQuiet() {
  return absl::UnavailableError("the server stopped answering on the bare device");
}

}  // namespace flit::bench
