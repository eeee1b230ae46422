// Decides which node this is: from its options, its directory, or a cluster that calls it.
#pragma once

#include <cstdint>
#include <string>

#include "flit/apps/raft/server/replica_options.h"
#include "flit/apps/raft/storage/records.h"
#include "flit/apps/raft/wire.h"

namespace flit::raft {

// Without peers, its id is kNobody.
Identity IdentityIn(const ReplicaOptions& options);

// Also gives the log its first roster. FAILED_PRECONDITION: the directory is another node's.
absl::StatusOr<Identity> ResolveIdentity(const ReplicaOptions& options, Recovered& recovered);

// Whether a node that has no data, and now is `own`, may become what the caller takes it for.
bool MayBecome(const ReplicaOptions& options, const Identity& own, bool was_introduced,
               const Identity& offered, std::string_view callers_address);

// Nodes that were restored from different backups get different names, and so refuse each other.
std::string NameOfRestored(const std::string& cluster, uint32_t backups_checksum);

}  // namespace flit::raft
