#include "flit/apps/raft/server/peers.h"

#include "absl/strings/str_cat.h"
#include "flit/apps/disk/crc32c.h"

namespace flit::raft {

Peers::Peers(Endpoint& endpoint, const ReplicaOptions& options, const ClusterId& cluster)
    : endpoint_(endpoint),
      options_(options),
      cluster_(cluster),
      name_checksum_(apps::Crc32c(options.cluster, options.peers.size())),
      sessions_(options.peers.size()),
      last_refusals_(options.peers.size()) {
  for (NodeId peer = 0; peer < sessions_.size(); ++peer) {
    if (peer != options.id) sessions_[peer] = endpoint.Connect(options.peers[peer]);
  }
}

// Release 0.1 checks only this checksum. A settled cluster has no such node, so its checksum
// differs to keep them out.
uint32_t Peers::ChecksumOf(ClusterId cluster) const {
  return cluster.settled ? ~name_checksum_ : name_checksum_;
}

absl::Status Peers::Check(const Envelope& envelope, ClusterId senders) const {
  if (envelope.cluster == ChecksumOf(senders) && envelope.to == options_.id &&
      envelope.from != options_.id && envelope.from < sessions_.size()) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat("that is node ", options_.id, " of the ",
                                                    sessions_.size(), " in cluster ",
                                                    options_.cluster));
}

// Reports a peer that refuses calls, which means a wrong setting. A peer that is down is not
// reported.
void Peers::NoteOutcome(NodeId peer, const absl::Status& status) {
  if (status.ok()) last_refusals_[peer] = status.code();
  const bool refused = absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status) ||
                       absl::IsUnauthenticated(status) || absl::IsInvalidArgument(status);
  if (!refused || std::exchange(last_refusals_[peer], status.code()) == status.code()) return;
  options_.on_event(
      absl::StrCat("node ", peer, " at ", options_.peers[peer], " refuses: ", status.message()));
}

}  // namespace flit::raft
