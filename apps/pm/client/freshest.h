#pragma once

#include <cstddef>
#include <span>

#include "flit/apps/pm/client/link.h"

namespace flit::pm::internal {

// Of the replicas at `places`, one that is sure to hold every write that was ever acknowledged.
// UNAVAILABLE: those that answered cannot prove it. FAILED_PRECONDITION: they do not belong
// together.
absl::StatusOr<size_t> ChooseFreshest(std::span<const Place> places,
                                      std::span<const absl::StatusOr<Description>> answers);

// Whether the region at `place` may be overwritten to become a replica like `member`.
absl::Status CheckBelongs(const Place& place, const Description& region, const Description& member);

}  // namespace flit::pm::internal
