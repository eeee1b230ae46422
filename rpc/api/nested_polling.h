// Lets a layer run code in the middle of a poll, at points where that code may poll again.
#pragma once

#include "flit/rpc/endpoint.h"

namespace flit::internal {

// It belongs to the endpoint's thread, and must not be used once the endpoint has gone.
class NestedPolling {
 public:
  explicit NestedPolling(Endpoint& endpoint) : core_(*endpoint.core_) {}

  // `hook` runs after most packets, before the answers to them are sent. The endpoint must have one
  // rail.
  void RunBetweenPackets(Function<void()> hook);
  // Call before polling from inside the hook. It handles the rest of the outer burst.
  void FinishOuterBurst();
  // Sends what would wait for the next poll. Do not call it inside a handler or callback of Flit's.
  void Flush();

 private:
  Core& core_;
};

}  // namespace flit::internal
