#pragma once

#include "flit/rpc/task.h"
#include "flit/transport/time.h"

namespace flit::internal {

class Core;

// Never ends if the endpoint is destroyed first.
Task<> SleepUntil(Core& core, Instant when);

}  // namespace flit::internal
