#include "flit/base/processor.h"

#include <cpuid.h>
#include <emmintrin.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>

namespace flit::internal {

bool CycleCounterIsTrustworthy() {
  // The kernel offers the counter as a clock only while it has seen it agree between cores.
  std::ifstream sources("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  bool offered = false;
  for (std::string source; sources >> source;) offered |= source == "tsc";

  constexpr unsigned kPowerManagementLeaf = 0x80000007;
  constexpr unsigned kInvariantCounter = 1U << 8;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (offered && __get_cpuid(kPowerManagementLeaf, &eax, &ebx, &ecx, &edx) != 0 &&
      (edx & kInvariantCounter) != 0) {
    return true;
  }
  // Hypervisors often hide that bit. If steady_clock itself runs on the counter, it is no worse.
  std::ifstream current("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  std::string source;
  return current >> source && source == "tsc";
}

void ClearPastCache(std::byte* bytes, size_t size) {
  constexpr size_t kLine = 64;
  const size_t head = std::min(-reinterpret_cast<uintptr_t>(bytes) % kLine, size);
  std::memset(bytes, 0, head);
  size_t at = head;
  for (; size - at >= kLine; at += kLine) {
    auto* line = reinterpret_cast<__m128i*>(bytes + at);
    for (size_t i = 0; i < kLine / sizeof(*line); ++i) _mm_stream_si128(line + i, __m128i{});
  }
  std::memset(bytes + at, 0, size - at);
  // Without the fence, one of these stores could land after the device's.
  _mm_sfence();
}

}  // namespace flit::internal
