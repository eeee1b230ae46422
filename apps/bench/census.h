#pragma once

#include <cstdint>

#include "absl/status/statusor.h"

namespace flit::bench {

// What `sessions-server` says of itself.
struct Census {
  uint64_t resident_bytes;
  uint64_t sessions;        // Of the crowded endpoint.
  uint64_t retained_bytes;  // Likewise.
  uint64_t empty_port;      // Where the endpoint without idle sessions listens.
};

// The calling process's memory that is in RAM.
absl::StatusOr<uint64_t> ResidentBytes();

}  // namespace flit::bench
