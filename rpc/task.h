// Task: the coroutine type for calls and handlers.
#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "flit/rpc/function.h"

namespace flit {

template <typename T>
class Task;
class Request;

namespace internal {

// Coroutine frames come from a pool of the calling thread.
void* AllocateFrame(size_t size);
void FreeFrame(void* frame, size_t size);

class ExceptionBarrier;
class PromiseBase;

// An exception that has ended a coroutine.
struct Thrown;
// Call inside a catch block.
Thrown* KeepException();
[[noreturn]] void Rethrow(Thrown& thrown);
// Frees the exception, and reports it on stderr if it was never rethrown.
void DropException(Thrown* thrown);
// Destroys a spawned coroutine that has thrown, and logs the exception.
void DestroyAfterException(PromiseBase& promise, std::coroutine_handle<> frame);

[[noreturn]] void DieOfUnfinishedResult();
[[noreturn]] void DieOfSecondWaiter();
[[noreturn]] void DieOfLeavingAWaiter();
[[noreturn]] void DieOfMiscompiledFrame();

// Holds the one coroutine that waits for a Task or a PendingCall.
class WaiterSlot {
 public:
  void Set(std::coroutine_handle<> waiter) {
    if (waiter_) [[unlikely]]
      DieOfSecondWaiter();
    waiter_ = waiter;
  }
  std::coroutine_handle<> Take() { return std::exchange(waiter_, nullptr); }
  void RequireNone() const {
    if (waiter_) [[unlikely]]
      DieOfLeavingAWaiter();
  }

 private:
  std::coroutine_handle<> waiter_;
};

// What the awaiters need of a Task or a PendingCall.
struct Awaiting {
  template <typename Awaited>
  static WaiterSlot& SlotOf(Awaited& awaited) {
    return awaited.waiter();
  }
};

template <typename Awaited>
class ResultAwaiter {
 public:
  explicit ResultAwaiter(Awaited& awaited) : awaited_(awaited) {}
  ResultAwaiter(const ResultAwaiter&) = delete;
  ResultAwaiter& operator=(const ResultAwaiter&) = delete;
  ~ResultAwaiter() {
    if (waiting_) Awaiting::SlotOf(awaited_).Take();
  }

  bool await_ready() const { return awaited_.done(); }
  void await_suspend(std::coroutine_handle<> waiter) {
    Awaiting::SlotOf(awaited_).Set(waiter);
    waiting_ = true;
  }
  auto await_resume() {
    waiting_ = false;
    if constexpr (!std::is_void_v<decltype(awaited_.result())>) {
      return std::move(awaited_.result());
    } else if (awaited_) {
      awaited_.result();
    }
  }

 private:
  Awaited& awaited_;
  bool waiting_ = false;
};

class PromiseBase {
 public:
  struct Finish : std::suspend_always {
    template <typename Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> self) const noexcept {
      PromiseBase& promise = self.promise();
      if (const std::coroutine_handle<> next = promise.waiter.Take()) return next;
      if (promise.spawned_link != nullptr) {
        promise.thrown == nullptr ? self.destroy() : DestroyAfterException(promise, self);
      }
      return std::noop_coroutine();
    }
  };

  PromiseBase() = default;
  PromiseBase(const PromiseBase&) = delete;
  PromiseBase& operator=(const PromiseBase&) = delete;
  ~PromiseBase() {
    if (thrown != nullptr) [[unlikely]]
      DropException(thrown);
    if (spawned_link == nullptr) return;
    *spawned_link = next_spawned;
    if (next_spawned != nullptr) next_spawned->spawned_link = spawned_link;
  }

  static void* operator new(size_t size) { return AllocateFrame(size); }
  static void operator delete(void* frame, size_t size) { FreeFrame(frame, size); }

  std::suspend_never initial_suspend() const noexcept { return {}; }
  Finish final_suspend() const noexcept { return {}; }
  void unhandled_exception() noexcept { thrown = KeepException(); }

  WaiterSlot waiter;
  Thrown* thrown = nullptr;
  // Once spawned: where its exception is logged, and its place in an endpoint's list.
  ExceptionBarrier* barrier;
  PromiseBase** spawned_link = nullptr;
  PromiseBase* next_spawned = nullptr;
};

template <typename T>
struct Promise : PromiseBase {
  Task<T> get_return_object() { return Task<T>(*this); }
  void return_value(T returned) { value.emplace(std::move(returned)); }

  std::optional<T> value;
};

template <>
struct Promise<void> : PromiseBase {
  Task<void> get_return_object();
  void return_void() const {}
};

class SpawnedTasks;

template <typename T>
inline constexpr bool kCancelsWhenDropped<Task<T>> = true;

}  // namespace internal

// A coroutine and its result. It starts at once, runs until it first has to wait, and from then on
// runs inside polls. Destroying an unfinished task destroys its locals, which cancels whatever it
// is waiting for. Keep it, await it, or give it to Endpoint::Spawn.
//
// Use it on the thread of the endpoint that it waits on. It must not destroy itself. An exception
// that ends it is thrown again by co_await and result(); that of a spawned task is logged.
template <typename T = void>
class [[nodiscard]] Task {
 public:
  using promise_type = internal::Promise<T>;

  // An empty task, like one that was moved from: it may only be tested, assigned or destroyed.
  Task() = default;
  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {
    if (frame_) waiter().RequireNone();
  }
  Task& operator=(Task other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~Task() {
    if (!frame_) return;
    waiter().RequireNone();
    frame_.destroy();
  }

  explicit operator bool() const { return static_cast<bool>(frame_); }
  bool done() const { return !frame_ || frame_.done(); }

  // Requires done().
  std::add_lvalue_reference_t<T> result() {
    if (!frame_ || !frame_.done()) [[unlikely]]
      internal::DieOfUnfinishedResult();
    if (frame_.promise().thrown != nullptr) [[unlikely]]
      internal::Rethrow(*frame_.promise().thrown);
    if constexpr (!std::is_void_v<T>) return *frame_.promise().value;
  }

  // Moves the result out. One coroutine at a time may wait, and the task must stay in place
  // meanwhile: to give up, destroy the one that waits.
  auto operator co_await() { return internal::ResultAwaiter<Task>(*this); }

 private:
  friend promise_type;
  friend internal::Awaiting;
  friend internal::SpawnedTasks;

  explicit Task(promise_type& promise) : frame_(decltype(frame_)::from_promise(promise)) {
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ * 100 + __GNUC_MINOR__ < 1203
    // GCC's bug 106188 puts a condition's value in front of the frame, which would crash later.
    if (reinterpret_cast<uintptr_t>(frame_.address()) % __STDCPP_DEFAULT_NEW_ALIGNMENT__ != 0)
        [[unlikely]]
      internal::DieOfMiscompiledFrame();
#endif
  }
  internal::WaiterSlot& waiter() { return frame_.promise().waiter; }

  std::coroutine_handle<promise_type> frame_;
};

inline Task<void> internal::Promise<void>::get_return_object() { return Task<void>(*this); }

}  // namespace flit

// Rejects a Request&& parameter, which would dangle at the first suspension and fail its call.
template <typename T, typename... Parameters>
  requires(std::is_same_v<Parameters, flit::Request &&> || ...)
struct std::coroutine_traits<flit::Task<T>, Parameters...> {
  static_assert(sizeof...(Parameters) == 0, "a coroutine must take its flit::Request by value");
};
