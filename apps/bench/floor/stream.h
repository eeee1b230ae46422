// The floor of `bandwidth`: one message at a time goes from the sender's source buffer to the
// receiver's destination, through a sliding window. A loss makes the sender go back.
#pragma once

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/floor/message_buffers.h"
#include "flit/apps/bench/floor/plan.h"
#include "flit/apps/bench/workload/tally.h"

namespace flit::bench {

// Moves messages, at least one, in the plan's direction until `until`.
absl::StatusOr<Tally> RunStreamClient(Link& link, const FloorPlan& plan, MessageBuffers& buffers,
                                      Instant until);

// Returns once the client says so, or has gone quiet.
Tally RunStreamServer(Link& link, const FloorPlan& plan, MessageBuffers& buffers);

}  // namespace flit::bench
