// Makes the directory of a new cluster's node from a backup.
#pragma once

#include <memory>

#include "flit/apps/raft/server/replica_options.h"
#include "flit/apps/raft/storage/backup.h"
#include "flit/apps/raft/storage/directory.h"

namespace flit::raft {

// Uses the id, peers and cluster of `options`. The directory must be empty. Blocks.
absl::Status Restore(Backup backup, const ReplicaOptions& options,
                     std::unique_ptr<Directory> directory);

}  // namespace flit::raft
