// How Flit starts its own threads.
#pragma once

#include <sched.h>

#include <csignal>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/base/signals_blocked.h"

namespace flit::internal {

// What a thread had before Flit changed it. A thread that it starts gets these CPUs, and a process
// that it forks gets this signal mask.
struct ThreadOrigin {
  static ThreadOrigin OfThisThread();
  void Adopt(const char* name) const;

  std::optional<sigset_t> signals;
  std::optional<cpu_set_t> cpus;
};

absl::Status CannotStartThread(const char* name, const std::system_error& error);

// Starts a thread that takes none of the application's signals, and is not bound by its starter's
// PinThisThread. At a limit on threads, gives RESOURCE_EXHAUSTED. `name` is a literal of up to 15
// characters.
template <typename Body>
absl::StatusOr<std::jthread> StartThread(const char* name, Body body) {
  const ThreadOrigin origin = ThreadOrigin::OfThisThread();
  const SignalsBlocked blocked;
  try {
    return std::jthread([name, origin, body = std::move(body)]() mutable {
      origin.Adopt(name);
      body();
    });
  } catch (const std::system_error& error) {
    return CannotStartThread(name, error);
  }
}

// Returns false if the process may not use that CPU.
bool PinThisThread(int cpu);

}  // namespace flit::internal
