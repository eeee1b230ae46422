// The styles of client that `flit-bench api` compares.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "flit/rpc/cluster/replica_set.h"

namespace flit::bench::api {

inline constexpr MethodId kRawEcho = 1;

enum class Style : uint8_t { kRaw, kTyped, kCoroutine, kReplicaSet };

struct Load {
  uint64_t size = 32;
  uint64_t window = 64;
};

struct Slice {
  uint64_t calls = 0;
  double calls_per_s = 0;
};

// Keeps a window of echo calls in flight for `length`, and then lets them finish. Fails if one
// does.
absl::StatusOr<Slice> RunSlice(Style style, Endpoint& endpoint, Session& session, ReplicaSet& set,
                               const Load& load, Duration length);

}  // namespace flit::bench::api
