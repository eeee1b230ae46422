#include "flit/apps/raft/server/peers.h"

#include "absl/strings/str_cat.h"
#include "flit/apps/disk/crc32c.h"

namespace flit::raft {

Peers::Peers(Endpoint& endpoint, const ReplicaOptions& options, const Node& node,
             const Identity& identity, const ClusterId& cluster)
    : endpoint_(endpoint), options_(options), node_(node), identity_(identity), cluster_(cluster) {}

Session& Peers::session(std::string_view address) {
  const auto found = sessions_.find(address);
  if (found != sessions_.end()) return found->second;
  return sessions_.emplace(address, endpoint_.Connect(address)).first->second;
}

void Peers::Prune(const Roster& other) {
  std::erase_if(sessions_, [&](const auto& entry) {
    const std::string& address = entry.first;
    return node_.roster().At(address) == nullptr && other.At(address) == nullptr &&
           address != leader_.address;
  });
}

std::string_view Peers::AddressOf(NodeId id) const {
  if (const Member* member = node_.roster().Find(id)) return member->address;
  return id == leader_.id ? leader_.address : std::string_view();
}

std::optional<Introduction> Peers::Introduce() const {
  if (node_.roster().version == 0) return std::nullopt;
  return Introduction{AddressOf(identity_.id), identity_.cluster, identity_.nodes};
}

// Release 0.1 checks only this checksum. A settled cluster has no such node, so its checksum
// differs to keep them out.
uint32_t Peers::ChecksumOf(const Identity& identity, ClusterId cluster) {
  const uint32_t checksum = apps::Crc32c(identity.cluster, identity.nodes);
  return cluster.settled ? ~checksum : checksum;
}

absl::Status Peers::Check(const Envelope& envelope, ClusterId senders) const {
  if (identity_.id == kNobody)
    return absl::FailedPreconditionError("it waits to be added to a cluster");
  if (envelope.cluster == ChecksumOf(identity_, senders) && envelope.to == identity_.id &&
      envelope.from != identity_.id) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError("that is " + NameOf(identity_));
}

// Reports a peer that refuses calls, which means a wrong setting. A peer that is down is not
// reported.
void Peers::NoteOutcome(NodeId peer, const absl::Status& status) {
  if (status.ok()) {
    if (answering_.insert(peer).second) last_refusals_.erase(peer);
    return;
  }
  answering_.erase(peer);
  const bool refused = absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status) ||
                       absl::IsUnauthenticated(status) || absl::IsInvalidArgument(status);
  if (!refused || std::exchange(last_refusals_[peer], status.code()) == status.code()) return;
  options_.on_event(absl::StrCat("node ", peer, " at ", std::string(AddressOf(peer)),
                                 " refuses: ", status.message()));
}

}  // namespace flit::raft
