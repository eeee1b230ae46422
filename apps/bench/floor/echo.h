// The floor of `latency` and `rate`: the server copies each packet's payloads into an answer.
#pragma once

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/floor/message_buffers.h"
#include "flit/apps/bench/floor/plan.h"
#include "flit/apps/bench/workload/tally.h"
#include "flit/apps/harness/histogram.h"

namespace flit::bench {

// Keeps the plan's window full until `until`, and then waits for what is in flight. With
// `latencies`, sends one message at a time and records each round trip.
absl::StatusOr<Tally> RunEchoClient(Link& link, const FloorPlan& plan, MessageBuffers& buffers,
                                    Instant until, apps::Histogram* latencies);

// Returns once the client says so, or has gone quiet.
void RunEchoServer(Link& link, const FloorPlan& plan);

}  // namespace flit::bench
