// A run is a series of equal packets that crosses the kernel as one message. Linux cuts a run of
// nearly 64 KiB, a full run, into its packets before any device sees it. So a full run passes where
// offloaded runs are lost, and costs about half as much as sending each packet alone.
#pragma once

#include <cstdint>

namespace flit::internal {

// With its IPv4 and Ethernet headers, the smallest is 65,536 bytes. The largest is UDP's limit.
inline constexpr uint32_t kSmallestFullRun = 65'494;
inline constexpr uint32_t kLargestFullRun = 65'507;

// The largest packet size up to `most` of which a full run can be made; or `most`, if that size
// would be more than a tenth smaller.
constexpr uint32_t SizeForFullRuns(uint32_t most) {
  for (uint32_t size = most; size >= most - most / 10; --size) {
    if (kLargestFullRun / size * size >= kSmallestFullRun) return size;
  }
  return most;
}

}  // namespace flit::internal
