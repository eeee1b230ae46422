// The methods by which a server tells about itself: kReflectionMethod and kStatsMethod.
#pragma once

#include "flit/rpc/runtime/core.h"

namespace flit::internal {

// Serves those that the options allow.
void ServeInspection(Core& core);

}  // namespace flit::internal
