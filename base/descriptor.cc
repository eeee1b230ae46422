#include "flit/base/descriptor.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace flit::internal {
namespace {

absl::StatusCode CodeFor(int error) {
  switch (error) {
    case EADDRINUSE:
      return absl::StatusCode::kAlreadyExists;
    case EACCES:
    case EPERM:
      return absl::StatusCode::kPermissionDenied;
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
    case EINVAL:
      return absl::StatusCode::kInvalidArgument;
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
    case ENOMEM:
      return absl::StatusCode::kResourceExhausted;
    default:
      return absl::StatusCode::kUnavailable;
  }
}

}  // namespace

UniqueFd::~UniqueFd() {
  if (valid()) close(fd_);
}

absl::StatusOr<WakeSignal> WakeSignal::Create() {
  UniqueFd event(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!event.valid()) return SystemError(errno, "cannot create an eventfd");
  return WakeSignal(std::move(event));
}

// Errors are ignored: these two fail only if the signal is already in the wanted state.
void WakeSignal::Raise() { eventfd_write(event_.get(), 1); }

void WakeSignal::Clear() {
  eventfd_t raised = 0;
  eventfd_read(event_.get(), &raised);
}

void WaitForAny(std::span<pollfd> descriptors, Instant until) {
  const Instant now = std::chrono::steady_clock::now();
  if (until <= now) return;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(until - now);
  const timespec timeout = {.tv_sec = seconds.count(), .tv_nsec = (until - now - seconds).count()};
  ppoll(descriptors.data(), descriptors.size(), until == kNever ? nullptr : &timeout, nullptr);
}

absl::Status SystemError(int error, std::string_view action) {
  return absl::Status(CodeFor(error),
                      std::string(action) + ": " + std::generic_category().message(error));
}

}  // namespace flit::internal
