// A stamp is the record that writers keep on each replica, from which a later client tells how up
// to date the replica is. It is all zero on a region that is not a replica.
#pragma once

#include <cstdint>
#include <utility>

#include "flit/apps/pm/protocol/zones.h"
#include "flit/apps/support/bytes.h"

namespace flit::pm::internal {

struct Stamp {
  uint64_t set = 0;         // A random id that the replicas of one region share.
  uint64_t generation = 0;  // The epoch of the last writer that kept it up to date.
  uint64_t mark = 0;        // Counts the drains that needed only a quorum.
  uint32_t replicas = 0;    // How many the set has.
  bool repairing = false;   // It is half repaired, so the fields above do not describe its data.

  // The generation from which `missed` counts. Zero: the writer or the server kept no zones.
  uint64_t since = 0;
  Zones writing = {};  // Zones with writes that some participating replica may not have finished.
  Zones missed = {};   // Zones that were written while some replica was out.

  std::pair<uint64_t, uint64_t> freshness() const { return {generation, mark}; }
  bool has_zones() const { return since != 0; }

  void AppendTo(apps::ByteWriter& writer) const;
  // A stamp must come last in its message, since release 0.1 ends it before `since`.
  static Stamp From(apps::ByteReader& reader);
};

}  // namespace flit::pm::internal
