// One slice of the floor. The server calls ServeSlice. The client calls Greet until that succeeds,
// then RunSlice, then Dismiss until it learns by other means that the server has returned.
// `buffers` must have the size of the plan's messages.
#pragma once

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/floor/message_buffers.h"
#include "flit/apps/bench/floor/plan.h"
#include "flit/apps/bench/workload/tally.h"
#include "flit/apps/harness/histogram.h"

namespace flit::bench {

Tally ServeSlice(Link& link, const FloorPlan& plan, MessageBuffers& buffers);

// Says hello, and returns whether an answer to this or an earlier hello has come.
bool Greet(Link& link, const FloorPlan& plan);

// Runs for about `length`. See RunEchoClient for `latencies`.
absl::StatusOr<Tally> RunSlice(Link& link, const FloorPlan& plan, MessageBuffers& buffers,
                               Duration length, apps::Histogram* latencies);

void Dismiss(Link& link, const FloorPlan& plan);

}  // namespace flit::bench
