#pragma once

#include <algorithm>
#include <cstddef>

#include "flit/apps/bench/methods.h"
#include "flit/apps/common/transport_flags.h"
#include "flit/rpc/options.h"

namespace flit::bench {

// The library's defaults, but for limits that would get in the way of a large size or window.
inline EndpointOptions BenchEndpointOptions(const apps::TransportFlags& transport,
                                            size_t max_message_bytes, double drop) {
  EndpointOptions options = transport.Options();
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
