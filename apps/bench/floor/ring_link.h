// The floor's link over shared memory: a bare ring each way, written and read in place. Unlike
// Flit's, it trusts its peer, and never sleeps.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"

namespace flit::bench {

// Sets `name` to a number with which another process of this user can connect.
absl::StatusOr<std::unique_ptr<Link>> ListenRingLink(uint64_t& name);
absl::StatusOr<std::unique_ptr<Link>> ConnectRingLink(uint64_t name);

}  // namespace flit::bench
