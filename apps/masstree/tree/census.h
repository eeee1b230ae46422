// Counts a tree's keys and memory, and checks its structure.
#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "flit/apps/masstree/tree/tree.h"

namespace flit::masstree {

struct Census {
  size_t keys = 0;
  size_t layers = 0;
  size_t leaves = 0;
  size_t interiors = 0;
  size_t bytes = 0;  // Of nodes and records, without what their allocators add.
};

// Walks a tree that no one is writing. INTERNAL names a rule of its shape that is broken.
absl::StatusOr<Census> TakeCensus(const Tree& tree);

}  // namespace flit::masstree
