#include "flit/rpc/runtime/inbox.h"

#include <utility>

namespace flit::internal {

bool Inbox::Post(Task&& task, Sender sender) {
  if (inherited()) return false;
  const std::lock_guard lock(mutex_);
  if (sender == Sender::kApplication ? closed_to_application_ : closed_) return false;
  tasks_.push_back(std::move(task));
  has_tasks_.store(true, std::memory_order_relaxed);
  if ((may_sleep_ || wake_always_) && !std::exchange(woken_, true)) transport_.Wake();
  return true;
}

void Inbox::Run(ExceptionBarrier& barrier) {
  {
    const std::lock_guard lock(mutex_);
    running_.swap(tasks_);
    has_tasks_.store(false, std::memory_order_relaxed);
    may_sleep_ = false;
    if (std::exchange(woken_, false)) transport_.ClearWake();
  }
  for (Task& task : running_) {
    if (task) barrier.Run("a posted task", [&] { std::exchange(task, nullptr)(); });
  }
  running_.clear();
}

bool Inbox::PrepareToSleep() {
  const std::lock_guard lock(mutex_);
  may_sleep_ = true;
  return tasks_.empty();
}

void Inbox::OnAwake() {
  const std::lock_guard lock(mutex_);
  may_sleep_ = false;
}

void Inbox::WakeAlways() {
  const std::lock_guard lock(mutex_);
  wake_always_ = true;
  if (!tasks_.empty() && !std::exchange(woken_, true)) transport_.Wake();
}

void Inbox::CloseToApplication() {
  const std::lock_guard lock(mutex_);
  closed_to_application_ = true;
}

bool Inbox::CloseIfEmpty() {
  const std::lock_guard lock(mutex_);
  closed_ = tasks_.empty();
  return closed_;
}

}  // namespace flit::internal
