// Runs an endpoint and a completion queue on one thread, so that no call changes threads.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <memory>
#include <thread>

#include "flit/base/descriptor.h"
#include "flit/rpc/endpoint.h"

namespace flit::apps::gateway {

// The thread sleeps in gRPC, which cannot wait for another's descriptor. So a second thread waits
// for the endpoint's, and wakes the first through the queue.
class JointLoop {
 public:
  // Call on the endpoint's thread. `endpoint` must outlive the loop.
  static absl::StatusOr<std::unique_ptr<JointLoop>> Create(Endpoint& endpoint);

  // Completes each Operation of `queue`, until `is_done`. It then shuts the queue down.
  void Run(grpc::CompletionQueue& queue, Duration spin, Function<bool()> is_done);

 private:
  explicit JointLoop(Endpoint& endpoint);

  // Returns whether it has completed an Operation.
  bool TakeEvent(grpc::CompletionQueue& queue, bool wait);
  void WakeBy(Instant deadline);
  void Watch(const std::stop_token& stop, grpc::CompletionQueue& queue);

  Endpoint& endpoint_;
  const internal::UniqueFd timer_;
  const internal::UniqueFd sources_;  // An epoll of the timer and the endpoint's descriptor.
  const internal::UniqueFd
      trigger_;  // An epoll of `sources_`, which fires once each time it is armed.
  Instant timer_due_ = kNever;
  bool is_armed_ = false;  // Until the alarm has been taken from the queue.
  grpc::Alarm alarm_;
};

}  // namespace flit::apps::gateway
