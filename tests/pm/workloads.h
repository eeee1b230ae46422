// Random writers for the power-cut test, which check what survives.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "flit/apps/pm/region.h"
#include "flit/tests/sim/dice.h"

namespace flit::testing {

// A writer that remembers which of its writes were acknowledged.
class Workload {
 public:
  virtual ~Workload() = default;

  // Takes a region that has just been opened, and checks it against the acknowledged writes. False
  // means that an operation failed first. Blocks.
  virtual bool Recover(pm::Region region) = 0;
  // Starts a few operations.
  virtual void Step() = 0;
  // Null if there is none.
  virtual pm::Region* region() = 0;
  virtual void Drop() = 0;

  size_t under_way = 0;
  uint64_t acknowledged = 0;
  std::string violation;
};

// Overlapping writes, drains and a commit pointer. Draining only for visibility plants the bug of a
// missing flush.
std::unique_ptr<Workload> NewWordWorkload(Dice& dice, uint64_t size, pm::FlushType drains);
// Appends and trims.
std::unique_ptr<Workload> NewLogWorkload(Dice& dice);

}  // namespace flit::testing
