// Tells ThreadSanitizer that a packet orders its sender and its receiver, as it assumes of sockets.
// It cannot see that by itself, since the two map the ring at different addresses.
#pragma once

#if defined(__SANITIZE_THREAD__)
#define FLIT_HAS_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define FLIT_HAS_THREAD_SANITIZER
#endif
#endif

#ifdef FLIT_HAS_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace flit::internal {

#ifdef FLIT_HAS_THREAD_SANITIZER
inline char all_rings;
inline void ReleaseToOtherThreads() { __tsan_release(&all_rings); }
inline void AcquireFromOtherThreads() { __tsan_acquire(&all_rings); }
#else
inline void ReleaseToOtherThreads() {}
inline void AcquireFromOtherThreads() {}
#endif

}  // namespace flit::internal
