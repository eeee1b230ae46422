#pragma once

#include <pthread.h>

#include <functional>
#include <optional>

#include "absl/status/status.h"

namespace flit::internal::verbs {

// A thread that takes none of the application's signals. Unlike std::thread, it fails with a
// status.
class BackgroundThread {
 public:
  BackgroundThread() = default;
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  // Waits for the body to return.
  ~BackgroundThread();

  absl::Status Start(const char* name, std::function<void()> body);

 private:
  std::function<void()> body_;
  std::optional<pthread_t> thread_;
};

}  // namespace flit::internal::verbs
