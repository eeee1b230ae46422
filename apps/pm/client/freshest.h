// Chooses the replica that holds every acknowledged write, from the replicas' stamps.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "flit/apps/pm/client/link.h"

namespace flit::pm::internal {

// What each replica said of its region, or why it said nothing.
using Answers = std::vector<absl::StatusOr<Description>>;

// How many replicas must take part. By default a writer needs all, and a reader more than half.
size_t QuorumOf(std::span<const Place> places);

// Of the replicas at `places`, one that is sure to hold every write that was ever acknowledged.
// UNAVAILABLE: those that answered are no quorum, or cannot prove it. FAILED_PRECONDITION: they do
// not belong together.
absl::StatusOr<size_t> ChooseFreshest(std::span<const Place> places, const Answers& answers);

// Whether the region at `place` may be overwritten to become a replica like `member`.
absl::Status CheckBelongs(const Place& place, const Description& region, const Description& member);

}  // namespace flit::pm::internal
