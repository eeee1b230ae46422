// Lets a coroutine sleep on an endpoint's timer. The sleep never ends if the endpoint goes first.
#pragma once

#include "flit/rpc/task.h"
#include "flit/transport/time.h"

namespace flit::internal {

class Core;

Task<> SleepUntil(Core& core, Instant when);

}  // namespace flit::internal
