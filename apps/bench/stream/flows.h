// Moves messages of one size in one direction, as a stream and as pipelined calls.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "flit/apps/bench/stream/payloads.h"

namespace flit::bench::stream {

struct Flow {
  uint64_t size = 32;
  bool is_upload = true;
  uint64_t window = 0;  // Calls in flight.
};

// Each function moves `count` messages, and returns once the last is known to have arrived.
class Flows {
 public:
  Flows(Endpoint& endpoint, Session& session, const Flow& flow);

  absl::Status ByStream(uint64_t count);
  absl::Status ByCalls(uint64_t count);

 private:
  Task<absl::Status> Upload(uint64_t count);
  Task<absl::Status> Download(uint64_t count);
  absl::Status WhyEnded() const;
  void Call();

  Endpoint& endpoint_;
  Session& session_;
  const Flow flow_;
  Payloads payloads_;
  const ClientStream stream_;
  uint64_t calls_to_start_ = 0;
  uint64_t calls_in_flight_ = 0;
  absl::Status failure_;
};

}  // namespace flit::bench::stream
