#include "flit/apps/raft/server/identity.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "flit/transport/address.h"

namespace flit::raft {
namespace {

constexpr char kRestoredFrom[] = " restored from ";

bool AllowsName(const ReplicaOptions& options, const std::string& name) {
  return options.cluster.empty() || name.substr(0, name.find(kRestoredFrom)) == options.cluster ||
         name == options.cluster;
}

// A cluster without a name of its own is named by its first addresses. Empty for any other.
std::vector<std::string> FoundersOf(const Identity& identity) {
  const std::vector<std::string> words = absl::StrSplit(identity.cluster, ',');
  const bool are_addresses = std::ranges::all_of(
      words, [](const std::string& word) { return internal::ParseHostPort(word).ok(); });
  return are_addresses && words.size() == identity.nodes ? words : std::vector<std::string>();
}

// A node that has joined may be started with its place in any list that has its address.
bool AllowsId(const ReplicaOptions& options, NodeId id, const Roster& roster) {
  if (options.id == kNobody || options.id == id) return true;
  const Member* const self = roster.Find(id);
  return !options.peers.empty() && (self == nullptr || self->address == options.peers[options.id]);
}

}  // namespace

Identity IdentityIn(const ReplicaOptions& options) {
  if (options.peers.empty()) return {kNobody, 0, options.cluster};
  return {options.id, static_cast<NodeId>(options.peers.size()),
          options.cluster.empty() ? absl::StrJoin(options.peers, ",") : options.cluster};
}

absl::StatusOr<Identity> ResolveIdentity(const ReplicaOptions& options, Recovered& recovered) {
  const Identity asked = IdentityIn(options);
  const Member* const self =
      recovered.owner ? recovered.log.roster().Find(recovered.owner->id) : nullptr;
  if (self != nullptr && !options.peers.empty() &&
      std::ranges::count(options.peers, self->address) == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("it is that of the node at ", self->address,
                     ", which --peers can no longer change; to move a node, add another and remove "
                     "it, or restore a backup"));
  }
  if (recovered.owner.value_or(asked) == asked) {
    recovered.log.SetFirstRoster(Roster::Of(options.peers));
    return asked;
  }
  const Identity& owner = *recovered.owner;
  const bool has_changed =
      recovered.log.roster().version != 0 || recovered.membership.was_introduced;
  if ((!has_changed && !options.peers.empty()) || !AllowsName(options, owner.cluster) ||
      !AllowsId(options, owner.id, recovered.log.roster())) {
    return absl::FailedPreconditionError(
        absl::StrCat("the file 'log' belongs to another node: ", NameOf(owner),
                     options.peers.empty() ? "" : ", not " + NameOf(asked)));
  }
  if (recovered.membership.was_introduced) return owner;
  recovered.log.SetFirstRoster(Roster::Of(FoundersOf(owner)));
  if (!recovered.log.roster().members.empty()) return owner;
  return absl::FailedPreconditionError(absl::StrCat(
      "it is ", NameOf(owner), ", whose addresses it does not hold; give --id and --peers"));
}

bool MayBecome(const ReplicaOptions& options, const Identity& own, bool was_introduced,
               const Identity& offered, std::string_view callers_address) {
  if (!AllowsName(options, offered.cluster)) return false;
  // A lower id is that of an earlier node at this address.
  if (was_introduced && offered.cluster == own.cluster) return offered.id > own.id;
  return !options.bootstrap || std::ranges::count(options.peers, callers_address) != 0;
}

std::string NameOfRestored(const std::string& cluster, uint32_t backups_checksum) {
  return absl::StrCat(cluster, kRestoredFrom, absl::Hex(backups_checksum, absl::kZeroPad8));
}

}  // namespace flit::raft
