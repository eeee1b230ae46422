// Settings of the whole process that make Debian's gRPC faster.
#pragma once

#include <malloc.h>

#include "absl/synchronization/mutex.h"

namespace flit::apps {

inline void TuneProcessForGrpc() {
  // Debian's Abseil would look for deadlocks whenever a lock is taken.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Otherwise the memory of each large message goes back to the kernel, and is faulted in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

}  // namespace flit::apps
