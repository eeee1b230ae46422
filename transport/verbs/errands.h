#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "absl/status/status.h"
#include "flit/transport/verbs/background_thread.h"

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
  bool started_ = false;
  bool stopping_ = false;
  BackgroundThread thread_;
};

}  // namespace flit::internal::verbs
