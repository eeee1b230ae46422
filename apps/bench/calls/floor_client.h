// The client's side of --floor.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/floor/message_buffers.h"
#include "flit/apps/bench/floor/plan.h"
#include "flit/apps/bench/workload/tally.h"
#include "flit/apps/bench/workload/workload.h"
#include "flit/apps/harness/histogram.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench {

// Runs slices of the floor against a FloorService. Flit carries only the calls that start and end a
// slice. They have their own session, so that they do not skew the measured sessions' RTTs.
class FloorClient {
 public:
  static absl::StatusOr<std::unique_ptr<FloorClient>> Open(Endpoint& endpoint,
                                                           const std::string& address,
                                                           const apps::TransportFlags& transport,
                                                           const Workload& workload,
                                                           bool shares_cpu);

  // See PlanFloor and RunSlice.
  absl::StatusOr<Tally> Run(size_t packet_bytes, double calls_per_packet, Duration length,
                            apps::Histogram* latencies);

 private:
  FloorClient(Endpoint& endpoint, const Workload& workload, bool shares_cpu)
      : endpoint_(endpoint), workload_(workload), shares_cpu_(shares_cpu) {}

  absl::Status OpenLink(const apps::TransportFlags& transport);

  // Makes a control call, whose result will appear in `answer_`.
  void Start(MethodId method, std::span<const std::byte> request, std::optional<Duration> timeout);

  // Polls Flit, and tries `step` now and then, until that succeeds or the server has answered.
  template <typename Step>
  absl::Status PollUntil(Step step);

  Endpoint& endpoint_;
  const Workload workload_;
  const bool shares_cpu_;
  Session control_;
  std::unique_ptr<Link> link_;
  LinkLimits limits_;
  MessageBuffers buffers_;
  uint32_t slices_ = 0;
  // Shared with the callback, which may run after this object has gone.
  std::shared_ptr<std::optional<absl::StatusOr<MsgBuf>>> answer_;
};

}  // namespace flit::bench
