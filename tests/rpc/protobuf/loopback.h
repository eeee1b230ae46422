// An endpoint that calls itself, so that one thread runs both ends.
#pragma once

#include <chrono>

#include "flit/rpc/endpoint.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {

// Timeouts so long that no call times out on a slow machine.
inline EndpointOptions PatientOptions() {
  EndpointOptions options;
  options.default_timeout = options.peer_timeout = std::chrono::minutes(10);
  options.limits.max_message_bytes = 1 << 20;
  options.method_stats = true;
  return options;
}

struct Loopback {
  static EndpointOptions Options() {
    EndpointOptions options = PatientOptions();
    options.listen = "127.0.0.1:0";
    return options;
  }

  template <typename Condition>
  void RunUntil(Condition condition) {
    while (!condition()) endpoint.RunOnce(std::chrono::milliseconds(1));
  }

  Endpoint endpoint = Must(Endpoint::Create(Options()));
  Session session = endpoint.Connect(endpoint.address());
};

}  // namespace flit::testing
