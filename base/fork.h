// What fork() does to Flit. The child gets a copy of every object, but none of the other threads,
// and it shares the parent's sockets and devices. So it must leave those copies alone.
#pragma once

#include <functional>
#include <mutex>

#include "flit/base/die.h"

namespace flit::internal {

// Tells its owner that it is a copy in a child process. Declare it after whatever `in_child` uses.
class ForkWatch {
 public:
  // `in_child` runs inside fork(), so it may only store to memory and make system calls.
  explicit ForkWatch(std::function<void()> in_child);
  ForkWatch() : ForkWatch(nullptr) {}
  ForkWatch(const ForkWatch&) = delete;
  ForkWatch& operator=(const ForkWatch&) = delete;
  ~ForkWatch();

  bool inherited() const { return inherited_; }

  // Call when the application's code returns into Flit's. If that code has forked, the child would
  // go on with the parent's work, and so run its calls a second time.
  void DieIfInherited() const {
    if (inherited_) [[unlikely]]
      Die("a child of fork() returned from a handler or callback; it must call exec or _exit");
  }

 private:
  friend class ForkRegistry;

  const std::function<void()> in_child_;
  bool inherited_ = false;
};

// A mutex for data that a child may go on using: fork() waits until no thread holds it. Do not make
// or destroy a ForkWatch or another of these while holding one.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

}  // namespace flit::internal
