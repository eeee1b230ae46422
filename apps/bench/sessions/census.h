// The figures that `sessions-server` reports about its own memory and sessions.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"

namespace flit::bench {

struct Census {
  uint64_t resident_bytes;
  uint64_t sessions;        // On the endpoint with idle sessions.
  uint64_t retained_bytes;  // On that endpoint too.
  uint64_t empty_port;      // Where the endpoint without idle sessions listens.
};

// The calling process's memory that is in RAM.
absl::StatusOr<uint64_t> ResidentBytes();

}  // namespace flit::bench
