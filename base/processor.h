// What differs between processors. For CRC-32C, and for writing back to persistent memory, ISA-L
// and libpmem2 choose the instructions.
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

#if defined(__x86_64__)
inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }
inline uint64_t CyclesInAboutAMicrosecond() { return 2000; }
inline void PauseInSpin() { __builtin_ia32_pause(); }
// Call after libpmem2's drain. On x86-64, that is enough.
inline void AwaitWriteBacks() {}
#elif defined(__aarch64__)
inline uint64_t ReadCycleCounter() {
  uint64_t ticks = 0;
  // Without the barrier, the counter could be read long before the instructions that precede it.
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
// The counter runs at anything from 25 MHz to 1 GHz.
inline uint64_t CyclesInAboutAMicrosecond() {
  uint64_t hertz = 0;
  asm("mrs %0, cntfrq_el0" : "=r"(hertz));
  return hertz / 1'000'000 + 2;
}
// libpmem2's drain only orders stores, and does not wait until the cache has been cleaned.
inline void AwaitWriteBacks() { asm volatile("dsb sy" : : : "memory"); }
// On most cores `yield` takes no time at all.
inline void PauseInSpin() { asm volatile("isb"); }
#else
#error "Flit runs on x86-64 and ARM64"
#endif

// Whether the cycle counter runs at one rate, and agrees between cores.
bool CycleCounterIsTrustworthy();

// Zeroes memory without bringing it into the cache, for bytes that a device is about to overwrite.
void ClearPastCache(std::byte* bytes, size_t size);

// Writes back and evicts the cache lines of these bytes, so that the next reads reach the memory.
void EvictFromCache(const std::byte* bytes, size_t size);

// Tells running threads apart in one instruction. Never null.
using ThreadId = const void*;
inline ThreadId ThisThread() { return __builtin_thread_pointer(); }

}  // namespace flit::internal
