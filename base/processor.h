// What differs between processors.
#pragma once

#include <cstddef>
#include <cstdint>

namespace flit::internal {

// The cycle counter; zero where there is none that Flit can use.
inline uint64_t ReadCycleCounter() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return 0;
#endif
}

// Whether that counter runs at one rate, and agrees between cores.
bool CycleCounterIsTrustworthy();

// Zeroes memory without bringing it into the cache, for bytes that a device is about to overwrite.
void ClearPastCache(std::byte* bytes, size_t size);

// Tells running threads apart in one instruction. Never null.
using ThreadId = const void*;
inline ThreadId ThisThread() { return __builtin_thread_pointer(); }

}  // namespace flit::internal
