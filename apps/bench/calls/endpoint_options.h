// Raises an endpoint's limits, so that they do not hold back a large size or window.
#pragma once

#include <algorithm>
#include <cstddef>

#include "flit/apps/bench/calls/methods.h"
#include "flit/rpc/options.h"

namespace flit::bench {

inline EndpointOptions WithBenchLimits(EndpointOptions options,
                                       size_t max_message_bytes = Limits().max_message_bytes,
                                       double drop = 0) {
  options.inject_loss = drop;
  Limits& limits = options.limits;
  limits.window = kLargestSessionWindow;
  limits.max_message_bytes = max_message_bytes;
  limits.reassembly_bytes_per_session =
      std::max(limits.reassembly_bytes_per_session, 2 * max_message_bytes);
  limits.reassembly_bytes = std::max(limits.reassembly_bytes, 2 * max_message_bytes);
  return options;
}

}  // namespace flit::bench
