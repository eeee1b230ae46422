// Runs slow tasks in order, on a thread that starts with the first, so that a dispatch thread need
// not wait for them. Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "absl/status/status.h"

namespace flit::internal::verbs {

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
