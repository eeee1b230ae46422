// Zones, the coarse parts of a region by which a stamp says where it was written.
#pragma once

#include <algorithm>
#include <bit>
#include <bitset>
#include <cstdint>

#include "flit/apps/pm/types.h"

namespace flit::pm::internal {

// A replicated region is cut into at most this many equal zones, so that a stamp has room to say
// where it has been written.
inline constexpr size_t kMostZones = 192;
using Zones = std::bitset<kMostZones>;

inline uint64_t ZoneBytes(uint64_t region_size) {
  return std::bit_ceil(std::max<uint64_t>((region_size + kMostZones - 1) / kMostZones, 512));
}

// The zones that `range` touches. It must lie within the region.
inline Zones ZonesOf(uint64_t region_size, Range range) {
  if (range.length == 0) return {};
  const int shift = std::countr_zero(ZoneBytes(region_size));
  const size_t first = range.offset >> shift;
  const size_t last = (range.end() - 1) >> shift;
  return ~Zones() >> (kMostZones - 1 - (last - first)) << first;
}

}  // namespace flit::pm::internal
