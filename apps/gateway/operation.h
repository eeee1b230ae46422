// Lets a coroutine await one of gRPC's operations.
#pragma once

#include <coroutine>
#include <utility>

namespace flit::apps::gateway {

// The tag of one operation at a time. `co_await` gives whether that succeeded. gRPC cannot take an
// operation back, so a coroutine must await each one that it starts.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  auto operator co_await() { return Awaiter{*this}; }

  void Complete(bool has_succeeded) {
    is_done_ = true;
    has_succeeded_ = has_succeeded;
    if (waiter_) std::exchange(waiter_, nullptr).resume();
  }

 private:
  struct Awaiter {
    bool await_ready() const { return operation.is_done_; }
    void await_suspend(std::coroutine_handle<> waiter) const { operation.waiter_ = waiter; }
    bool await_resume() const {
      operation.is_done_ = false;
      return operation.has_succeeded_;
    }

    Operation& operation;
  };

  std::coroutine_handle<> waiter_;
  bool is_done_ = false;
  bool has_succeeded_ = false;
};

}  // namespace flit::apps::gateway
