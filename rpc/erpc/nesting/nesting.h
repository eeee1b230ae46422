// Decides when a nested event loop may start a callback that will nest it further. Without a rule,
// the stack would grow with the load, and the callback at its bottom would never return.
#pragma once

#include <set>
#include <utility>

#include "flit/transport/time.h"

namespace erpc::internal {

class Nesting {
 public:
  using Callback = void (*)();

  // How many callbacks are on the stack.
  int depth() const { return depth_; }

  // `run` must not throw.
  template <typename Run>
  void Enter(Callback callback, Run run) {
    const Callback outer = std::exchange(innermost_, callback);
    ++depth_;
    run();
    innermost_ = outer;
    if (--depth_ < deepest_loop_) [[unlikely]]
      OnLoopLeft();
  }
  // The innermost callback runs the loop.
  void OnLoop();

  bool MayStart(Callback callback) { return depth_ == 0 || MayStartNested(callback); }

 private:
  void OnLoopLeft();
  bool MayStartNested(Callback callback);

  int depth_ = 0;
  int deepest_loop_ = 0;  // The depth of the innermost callback that has run the loop.
  bool is_unwinding_ = false;
  Callback innermost_ = nullptr;
  flit::Instant last_change_;
  std::set<Callback> nesters_;
};

}  // namespace erpc::internal
