// Opens a replicated region, and brings back replicas that have dropped out.
#pragma once

#include <memory>
#include <vector>

#include "flit/apps/pm/client/replica_set.h"

namespace flit::pm::internal {

// For a writer the pipe is a ReplicaSet, and for a reader of several a ReaderSet.
Task<absl::StatusOr<Link>> OpenReplicas(Endpoint& endpoint, std::vector<Place> places);

// Opens and repairs those that are out.
Task<absl::Status> RejoinReplicas(std::shared_ptr<ReplicaSet> set);

}  // namespace flit::pm::internal
