#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "absl/status/status.h"

namespace flit::internal::verbs {

// Runs, one after another, what a dispatch thread must not wait for. Its thread starts with the
// first errand. Thread-safe.
class Errands {
 public:
  // Drops the errands that have not begun.
  ~Errands();

  absl::Status Run(std::function<void()> errand);

 private:
  void Serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> waiting_;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace flit::internal::verbs
