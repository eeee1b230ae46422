// A second stack, on which a callback can be suspended while the poll that started it finishes.
// Flit cannot be polled from inside itself, and this way a callback that never nests the event
// loop still runs at once, for the price of a few instructions.
#pragma once

#include <cstddef>

extern "C" {
// Each leaves the present stack pointer in `*other`, below the registers that a callee must keep.
// The first calls `function` on the stack that ends at `top`, and then goes to `*other` as it is by
// then. The second goes to what was in `*other`.
[[gnu::visibility("hidden")]] void FlitCallOnStack(void** other, void* top, void (*function)(void*),
                                                   void* argument);
[[gnu::visibility("hidden")]] void FlitSwapStacks(void** other);
}

namespace erpc::internal {

class CallbackStack {
 public:
  CallbackStack() = default;
  CallbackStack(const CallbackStack&) = delete;
  CallbackStack& operator=(const CallbackStack&) = delete;
  ~CallbackStack();

  // Makes it as large as the calling thread's own. False if there is no memory, or if a sanitizer
  // or the processor keeps track of the thread's one stack.
  bool Map();

  // Returns when `code` ends or is suspended. It must not throw.
  template <typename Code>
  [[gnu::always_inline]] void Run(Code code) {
    // The copy outlasts the caller's frame.
    const auto start = [](void* given) noexcept { Code (*static_cast<Code*>(given))(); };
    state_ = State::kInsideRun;
    FlitCallOnStack(&other_, top_, start, &code);
    if (state_ == State::kInsideRun) state_ = State::kOther;
  }
  // If the code has yet to let Run() return, that returns now, and this does at Resume().
  void SuspendIfInsideRun() {
    if (state_ != State::kInsideRun) return;
    state_ = State::kSuspended;
    FlitSwapStacks(&other_);
  }
  // Returns when the code ends.
  void Resume() {
    state_ = State::kOther;
    FlitSwapStacks(&other_);
  }
  bool is_suspended() const { return state_ == State::kSuspended; }

 private:
  enum class State { kInsideRun, kSuspended, kOther };

  void* other_ = nullptr;
  std::byte* top_ = nullptr;
  State state_ = State::kOther;
  size_t mapped_bytes_ = 0;
};

}  // namespace erpc::internal
