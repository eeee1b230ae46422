// Brings gRPC's events to a dispatch thread of a Server, which polls only its own endpoint.
#pragma once

#include <grpcpp/completion_queue.h>

#include <thread>

#include "flit/apps/gateway/operation.h"
#include "flit/rpc/mailbox.h"

namespace flit::apps::gateway {

// A thread that polls a completion queue, and completes each Operation in a poll of the endpoint.
// So the state of a call belongs to the endpoint's thread, and needs no lock.
class Pump {
 public:
  // `queue` must outlive this.
  Pump(grpc::CompletionQueue& queue, Mailbox mailbox);
  // No operation may be under way, or start afterwards.
  ~Pump() { queue_.Shutdown(); }

 private:
  grpc::CompletionQueue& queue_;
  std::jthread thread_;
};

}  // namespace flit::apps::gateway
