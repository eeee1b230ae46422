// Bridges between callbacks, coroutines and blocking.
#pragma once

#include <coroutine>
#include <memory>
#include <optional>
#include <utility>

#include "flit/rpc/endpoint.h"

namespace flit::apps {

// What a callback will be given, for a coroutine to await. It may be destroyed first.
template <typename T>
class Later {
 public:
  Later() = default;
  Later(Later&&) noexcept = default;
  ~Later() {
    if (state_ != nullptr) state_->waiter = nullptr;
  }

  // Gives a callback that sets the value. If there are several, only the first to be called counts.
  Function<void(T)> Callback() const {
    return [shared = state_](T value) {
      // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the waiter may destroy us.
      const std::shared_ptr<State> state = shared;
      if (state->value) return;
      state->value.emplace(std::move(value));
      if (state->waiter) std::exchange(state->waiter, nullptr).resume();
    };
  }

  auto operator co_await() const {
    struct Awaiter {
      bool await_ready() const { return state->value.has_value(); }
      void await_suspend(std::coroutine_handle<> waiter) const { state->waiter = waiter; }
      T await_resume() const { return *std::move(state->value); }

      State* state;
    };
    return Awaiter{state_.get()};
  }

 private:
  struct State {
    std::optional<T> value;
    std::coroutine_handle<> waiter;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// Runs `task` from a poll, or at once if the endpoint is being destroyed.
inline void Defer(const Mailbox& endpoint, Function<void()> task) {
  const auto shared = std::make_shared<Function<void()>>(std::move(task));
  if (!endpoint.Post([shared] { (*shared)(); }).ok()) (*shared)();
}

// Gives `value` to `done`, which may be empty, in that way.
template <typename T>
void DeferResult(const Mailbox& endpoint, Function<void(T)> done, std::type_identity_t<T> value) {
  if (!done) return;
  Defer(endpoint,
        [done = std::move(done), value = std::move(value)]() mutable { done(std::move(value)); });
}

template <typename T>
Task<> AwaitAndCall(Task<T> task, Function<void(T)> done) {
  T result = co_await task;
  if (done) done(std::move(result));
}

// Gives the result of `task` to `done`, which may be empty, from a poll.
template <typename T>
void Deliver(Endpoint& endpoint, Task<T> task, Function<void(T)> done) {
  if (task.done())
    return DeferResult(endpoint.mailbox(), std::move(done), std::move(task.result()));
  endpoint.Spawn(AwaitAndCall(std::move(task), std::move(done)));
}

// Hands a callback to `start`, and runs the endpoint until that has been called.
template <typename T, typename Start>
T Block(Endpoint& endpoint, Start start) {
  std::optional<T> result;
  start([&result](T value) { result.emplace(std::move(value)); });
  while (!result) endpoint.RunOnce();
  return *std::move(result);
}

}  // namespace flit::apps
