#include "flit/base/processor.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>

namespace flit::internal {
namespace {

// `list` is "available" or "current".
bool KernelHasClock(const std::string& list, const std::string& name) {
  std::ifstream sources("/sys/devices/system/clocksource/clocksource0/" + list + "_clocksource");
  for (std::string source; sources >> source;) {
    if (source == name) return true;
  }
  return false;
}

#ifdef __x86_64__

void ClearLinePastCache(std::byte* line) {
  for (size_t at = 0; at < kCacheLine; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(line + at), __m128i{});
  }
}
void AwaitStoresPastCache() { _mm_sfence(); }
void EvictLine(const void* line) { _mm_clflush(line); }
void AwaitEvictions() { _mm_mfence(); }

#else

void ClearLinePastCache(std::byte* line) {
  for (size_t at = 0; at < kCacheLine; at += 2 * sizeof(uint64_t)) {
    asm volatile("stnp xzr, xzr, [%0]" : : "r"(line + at) : "memory");
  }
}
// The outer shareable domain includes devices.
void AwaitStoresPastCache() { asm volatile("dmb oshst" : : : "memory"); }
void EvictLine(const void* line) { asm volatile("dc civac, %0" : : "r"(line) : "memory"); }
void AwaitEvictions() { AwaitWriteBacks(); }

#endif

}  // namespace

bool CycleCounterIsTrustworthy() {
#ifdef __x86_64__
  constexpr unsigned kPowerManagementLeaf = 0x80000007;
  constexpr unsigned kInvariantCounter = 1U << 8;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  const bool is_invariant = __get_cpuid(kPowerManagementLeaf, &eax, &ebx, &ecx, &edx) != 0 &&
                            (edx & kInvariantCounter) != 0;
  // The kernel offers the counter as a clock only while it has seen it agree between cores.
  // Hypervisors often hide the bit. If steady_clock itself runs on the counter, it is no worse.
  return KernelHasClock(is_invariant ? "available" : "current", "tsc");
#else
  return KernelHasClock("current", "arch_sys_counter");
#endif
}

void ClearPastCache(std::byte* bytes, size_t size) {
  const size_t head = std::min(-reinterpret_cast<uintptr_t>(bytes) % kCacheLine, size);
  std::memset(bytes, 0, head);
  size_t at = head;
  for (; size - at >= kCacheLine; at += kCacheLine) ClearLinePastCache(bytes + at);
  std::memset(bytes + at, 0, size - at);
  // Otherwise one of these stores could land after the device's.
  AwaitStoresPastCache();
}

void EvictFromCache(const std::byte* bytes, size_t size) {
  const std::byte* line = bytes - reinterpret_cast<uintptr_t>(bytes) % kCacheLine;
  for (; line < bytes + size; line += kCacheLine) EvictLine(line);
  AwaitEvictions();
}

}  // namespace flit::internal
