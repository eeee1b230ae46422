// The threads of kOnWorker stream handlers. Each has one to itself, since it may block for days.
#pragma once

#include <list>
#include <thread>

#include "flit/rpc/runtime/core.h"

namespace flit::internal {

// It belongs to the endpoint's thread.
class HandlerThreads {
 public:
  explicit HandlerThreads(Core& core) : core_(core) {}

  bool is_full() const { return threads_.size() >= core_.options().limits.max_stream_threads; }
  // Gives RESOURCE_EXHAUSTED, and drops `handler`, if the thread cannot start.
  absl::Status Start(Function<void()> handler);
  // A thread counts until a task that it has posted has joined it.
  bool empty() const { return threads_.empty(); }

 private:
  Core& core_;
  std::list<std::jthread> threads_;
};

}  // namespace flit::internal
