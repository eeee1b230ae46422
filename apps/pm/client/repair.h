#pragma once

#include <memory>

#include "flit/apps/pm/client/replica_set.h"

namespace flit::pm::internal {

// Makes the replica at `index`, which is out and has just been opened as `link`, equal to a voter,
// and then a voter itself. With `live`, the set may be given operations meanwhile. On an error the
// replica is out again.
Task<absl::Status> RepairReplica(std::shared_ptr<ReplicaSet> set, size_t index, Link link,
                                 bool live);

// Commits, for a coroutine.
Task<absl::StatusOr<MsgBuf>> Committed(Pipe& pipe);

}  // namespace flit::pm::internal
