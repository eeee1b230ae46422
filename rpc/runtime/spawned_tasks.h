#pragma once

#include "flit/rpc/task.h"

namespace flit::internal {

// The coroutines that an endpoint owns. Each frees itself when it ends.
class SpawnedTasks {
 public:
  void Add(Task<> task) {
    if (task.done()) return;
    PromiseBase& promise = std::exchange(task.frame_, nullptr).promise();
    promise.spawned_link = &first_;
    promise.next_spawned = std::exchange(first_, &promise);
    if (promise.next_spawned != nullptr) promise.next_spawned->spawned_link = &promise.next_spawned;
  }

  bool empty() const { return first_ == nullptr; }
  void DestroyOne() { const Task<> doomed(static_cast<Promise<void>&>(*first_)); }

 private:
  PromiseBase* first_ = nullptr;
};

}  // namespace flit::internal
