// What differs between processors.
#pragma once

#include <cstddef>
#include <cstdint>

namespace flit::internal {

inline constexpr size_t kCacheLine = 64;

// These mark one term of a condition, where [[likely]] can only mark the whole. GCC takes every
// equality for improbable, and compiles what follows several of them for size rather than speed.
[[gnu::always_inline]] inline bool Usually(bool holds) {
  return __builtin_expect_with_probability(holds, true, 0.999) != 0;
}
[[gnu::always_inline]] inline bool Seldom(bool holds) { return !Usually(!holds); }

// Starts loading the cache lines of `kBytes` from `start`, without waiting for them.
template <size_t kBytes>
[[gnu::always_inline]] inline void PrefetchLines(const void* start) {
#pragma GCC unroll 32
  for (size_t at = 0; at < kBytes; at += kCacheLine) {
    __builtin_prefetch(static_cast<const std::byte*>(start) + at);
  }
}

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
