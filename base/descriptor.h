// Helpers for file descriptors: ownership, waking, waiting and errors.
#pragma once

#include <poll.h>

#include <span>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/transport/time.h"

namespace flit::internal {

class UniqueFd {
 public:
  explicit UniqueFd(int fd = -1) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_;
};

// A descriptor that is readable from Raise() until Clear(). Thread-safe.
class WakeSignal {
 public:
  static absl::StatusOr<WakeSignal> Create();

  void Raise();
  void Clear();
  int fd() const { return event_.get(); }

 private:
  explicit WakeSignal(UniqueFd event) : event_(std::move(event)) {}

  UniqueFd event_;
};

// Sleeps until one of `descriptors` is ready, a signal arrives, or `until`.
void WaitForAny(std::span<pollfd> descriptors, Instant until);

// "<action>: <what errno value `error` means>", with the code that fits it.
absl::Status SystemError(int error, std::string_view action);

}  // namespace flit::internal
