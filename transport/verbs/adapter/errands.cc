#include "flit/transport/verbs/adapter/errands.h"

#include <utility>

#include "flit/base/thread.h"

namespace flit::internal::verbs {

Errands::~Errands() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_one();
}

absl::Status Errands::Run(std::function<void()> errand) {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable()) {
    absl::StatusOr<std::jthread> thread = StartThread("flit-errands", [this] { Serve(); });
    if (!thread.ok()) return thread.status();
    thread_ = *std::move(thread);
  }
  waiting_.push_back(std::move(errand));
  changed_.notify_one();
  return absl::OkStatus();
}

void Errands::Serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (stopping_) return;
    const std::function<void()> errand = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    errand();
  }
}

}  // namespace flit::internal::verbs
