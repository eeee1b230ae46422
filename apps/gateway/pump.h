// Lets the coroutines of an endpoint await gRPC's operations.
#pragma once

#include <grpcpp/completion_queue.h>

#include <coroutine>
#include <memory>
#include <thread>
#include <utility>

#include "flit/rpc/mailbox.h"

namespace flit::apps::gateway {

// The tag of one operation at a time. `co_await` gives whether that succeeded. gRPC cannot take an
// operation back, so a coroutine must await each one that it starts.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  auto operator co_await() { return Awaiter{*this}; }

 private:
  friend class Pump;

  struct Awaiter {
    bool await_ready() const { return operation.is_done_; }
    void await_suspend(std::coroutine_handle<> waiter) const { operation.waiter_ = waiter; }
    bool await_resume() const {
      operation.is_done_ = false;
      return operation.has_succeeded_;
    }

    Operation& operation;
  };

  void Complete(bool has_succeeded) {
    is_done_ = true;
    has_succeeded_ = has_succeeded;
    if (waiter_) std::exchange(waiter_, nullptr).resume();
  }

  std::coroutine_handle<> waiter_;
  bool is_done_ = false;
  bool has_succeeded_ = false;
};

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
