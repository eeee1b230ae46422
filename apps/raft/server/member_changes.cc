#include "flit/apps/raft/server/member_changes.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/transport/address.h"

namespace flit::raft {
namespace {

constexpr size_t kLongestAddress = 300;

bool IsReachable(const std::string& address) {
  const absl::StatusOr<internal::HostPort> parsed = internal::ParsePeerAddress(address);
  return address.size() <= kLongestAddress && parsed.ok() && parsed->host != "0.0.0.0" &&
         parsed->host != "::";
}

absl::StatusOr<Roster> WithAddition(const Roster& roster, std::string_view address) {
  const Member* const known = roster.At(address);
  if (known == nullptr && roster.members.size() == kMostNodes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a cluster has at most ", kMostNodes, " nodes; remove one first"));
  }
  return known != nullptr ? roster.Seating(known->id, Seat::kVoting)
                          : roster.Adding(std::string(address));
}

absl::Status CheckAddresses(const Roster& roster, const Roster& next) {
  for (const Member& member : next.members) {
    if (IsReachable(member.address)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "the other nodes cannot reach '", member.address,
        "'; it needs one host, and a port other than 0",
        roster.Find(member.id) == nullptr ? ""
                                          : "; restore a backup with such an address in --peers"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Roster> WithRemoval(const Node& leader, NodeId id) {
  const Member* const member = leader.roster().Find(id);
  if (member == nullptr) return absl::InvalidArgumentError(absl::StrCat("there is no node ", id));
  if (!member->votes()) return leader.roster().Without(id);
  Roster next = leader.roster().Seating(id, Seat::kLeaving);
  if (std::ranges::count(next.members, Seat::kVoting, &Member::seat) == 0)
    return absl::InvalidArgumentError(absl::StrCat("node ", id, " is the last that votes"));
  if (leader.WouldHaveQuorum(next)) return next;
  return absl::InvalidArgumentError(
      absl::StrCat("without node ", id,
                   ", no majority would be up; first start or remove the nodes that are down"));
}

}  // namespace

absl::StatusOr<std::optional<NodeId>> ChangeMember(Node& leader, const MemberChange& change) {
  const Roster& roster = leader.roster();
  const Member* const member = change.adds ? roster.At(change.address) : roster.Find(change.id);
  // A founder that has lost even its flags is called by name only once the log has a roster.
  if (member != nullptr && roster.version != 0 && (member->seat == Seat::kLeaving) != change.adds)
    return member->id;
  if (!change.adds && roster.HasRemoved(change.id)) return change.id;
  absl::StatusOr<Roster> next =
      change.adds ? WithAddition(roster, change.address) : WithRemoval(leader, change.id);
  if (!next.ok()) return next.status();
  if (absl::Status status = CheckAddresses(roster, *next); !status.ok()) return status;
  leader.ProposeRoster(*std::move(next));
  return std::nullopt;
}

}  // namespace flit::raft
