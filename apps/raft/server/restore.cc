#include "flit/apps/raft/server/restore.h"

#include <algorithm>
#include <utility>

#include "flit/apps/raft/server/identity.h"
#include "flit/apps/raft/storage/storage.h"

namespace flit::raft {

absl::Status Restore(Backup backup, const ReplicaOptions& options,
                     std::unique_ptr<Directory> directory) {
  Identity identity = IdentityIn(options);
  identity.cluster = NameOfRestored(identity.cluster, backup.checksum);
  Roster roster = Roster::Of(options.peers);
  roster.version = std::max<Index>(backup.index, 1);
  const Snapshot snapshot = {
      {.term = 1, .index = roster.version}, std::move(backup.pieces), Encode(roster)};
  // The same command might be given again for a node that has since voted, so it is not a voter.
  // The first election then needs every node, and its winner draws a new identity.
  return Storage(std::move(directory), std::move(identity), options.batch_bytes)
      .Create(snapshot, {.standing = Standing::kUnsure}, roster.voters() == 1);
}

}  // namespace flit::raft
