// Serves descriptors on a thread of its own, so that dispatch threads never poll them. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"

namespace flit::internal::verbs {

class Watcher {
 public:
  static absl::StatusOr<std::unique_ptr<Watcher>> Start();
  ~Watcher() { stop_.Raise(); }

  // Calls `serve` whenever `fd` is readable, and rarely when it is not. It must not block.
  absl::Status Add(int fd, std::function<void()> serve);

  // Once this returns, the descriptor's function is not running and never will be.
  void Remove(int fd);

 private:
  Watcher(UniqueFd epoll, WakeSignal stop) : epoll_(std::move(epoll)), stop_(std::move(stop)) {}

  void Run();

  const UniqueFd epoll_;
  WakeSignal stop_;
  std::mutex mutex_;
  std::map<int, std::function<void()>> served_;
  std::jthread thread_;
};

}  // namespace flit::internal::verbs
