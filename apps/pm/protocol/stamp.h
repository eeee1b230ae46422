#pragma once

#include <cstdint>
#include <utility>

#include "flit/apps/common/bytes.h"
#include "flit/apps/pm/protocol/zones.h"

namespace flit::pm::internal {

// What a replica's writers have noted on it. All zero on a region that is no replica.
struct Stamp {
  uint64_t set = 0;         // Drawn at random for the regions that are replicas of each other.
  uint64_t generation = 0;  // The epoch of the last writer that it was in step with.
  uint64_t mark = 0;        // Counts the drains that a quorum, rather than all, was to finish.
  uint32_t replicas = 0;    // In the set.
  bool repairing = false;   // Its data is a mixture, and no longer what the fields above say.

  // The generation from which `missed` counts. Zero: the writer or the server kept no zones.
  uint64_t since = 0;
  Zones writing = {};  // Have writes that some replica which took part may not have finished.
  Zones missed = {};   // Were written while some replica was out.

  std::pair<uint64_t, uint64_t> freshness() const { return {generation, mark}; }
  bool has_zones() const { return since != 0; }

  void AppendTo(apps::ByteWriter& writer) const;
  // Nothing of another message may follow it, since release 0.1 ends it before `since`.
  static Stamp From(apps::ByteReader& reader);
};

}  // namespace flit::pm::internal
