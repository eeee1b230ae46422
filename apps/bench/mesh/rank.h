// Finds this process's rank in a mesh, from a flag or from an MPI or Slurm launcher.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"

namespace flit::bench {

// This process's place among `ranks`: the one `given` by a flag, or else its launcher's.
absl::StatusOr<size_t> FindRank(std::optional<uint64_t> given, size_t ranks);

}  // namespace flit::bench
