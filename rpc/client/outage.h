// What a session knows while its server is down, and whether a new call may fail on that knowledge.
#pragma once

#include <chrono>
#include <utility>

#include "absl/status/status.h"
#include "flit/transport/time.h"

namespace flit::internal {

// The server may be back by now. So a new call first waits for a check: one packet, which a closed
// port answers within a round trip. A check that goes unanswered is trusted for a while.
class Outage {
 public:
  const absl::Status& cause() const { return cause_; }
  void SetCause(absl::Status cause) { cause_ = std::move(cause); }

  bool is_trusted(Instant now) const { return now < trusted_until_; }
  bool is_checking() const { return check_ends_ != kNever; }
  Instant check_ends() const { return check_ends_; }

  // `first_packet` is the number of the check's ping, if the session has kept its connection.
  void BeginCheck(Instant now, Duration round_trip, uint64_t first_packet) {
    check_ends_ = now + kLongestCheck + kRoundTripsToReconnect * round_trip;
    first_packet_ = first_packet;
  }
  bool IsPartOfCheck(uint64_t packet) const { return packet >= first_packet_; }
  void EndCheck() { check_ends_ = kNever; }
  void OnSilence(Instant now) { trusted_until_ = now + kTrustInSilence; }

 private:
  static constexpr Duration kLongestCheck = std::chrono::milliseconds(20);
  static constexpr int kRoundTripsToReconnect = 3;
  static constexpr Duration kTrustInSilence = std::chrono::milliseconds(100);

  absl::Status cause_;
  uint64_t first_packet_ = 0;
  Instant check_ends_ = kNever;
  Instant trusted_until_{};
};

}  // namespace flit::internal
