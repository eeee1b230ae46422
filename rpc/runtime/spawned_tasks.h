// The coroutines that an endpoint owns. Each frees itself when it ends.
#pragma once

#include "flit/rpc/task.h"

namespace flit::internal {

class SpawnedTasks {
 public:
  explicit SpawnedTasks(ExceptionBarrier& barrier) : barrier_(barrier) {}

  void Add(Task<> task) {
    if (!task || (task.done() && task.frame_.promise().thrown == nullptr)) return;
    const auto frame = std::exchange(task.frame_, nullptr);
    PromiseBase& promise = frame.promise();
    promise.barrier = &barrier_;
    if (frame.done()) [[unlikely]]
      return DestroyAfterException(promise, frame);
    promise.spawned_link = &first_;
    promise.next_spawned = std::exchange(first_, &promise);
    if (promise.next_spawned != nullptr) promise.next_spawned->spawned_link = &promise.next_spawned;
  }

  bool empty() const { return first_ == nullptr; }
  void DestroyOne() { const Task<> doomed(static_cast<Promise<void>&>(*first_)); }

 private:
  ExceptionBarrier& barrier_;
  PromiseBase* first_ = nullptr;
};

}  // namespace flit::internal
