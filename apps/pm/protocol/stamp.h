#pragma once

#include <cstdint>
#include <utility>

#include "flit/apps/common/bytes.h"

namespace flit::pm::internal {

// What a replica's writers have noted on it. All zero on a region that is no replica.
struct Stamp {
  uint64_t set = 0;         // Drawn at random for the regions that are replicas of each other.
  uint64_t generation = 0;  // The epoch of the last writer that it was in step with.
  uint64_t mark = 0;        // Counts the drains that a quorum, rather than all, was to finish.
  uint32_t replicas = 0;    // In the set.
  bool repairing = false;   // Its data is a mixture, and no longer what the fields above say.

  std::pair<uint64_t, uint64_t> freshness() const { return {generation, mark}; }

  void AppendTo(apps::ByteWriter& writer) const {
    writer.U64(set).U64(generation).U64(mark).U32(replicas).U8(repairing ? 1 : 0);
  }
  static Stamp From(apps::ByteReader& reader) {
    return {reader.U64(), reader.U64(), reader.U64(), reader.U32(), reader.UpTo(true)};
  }
};

}  // namespace flit::pm::internal
