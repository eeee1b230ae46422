#include "flit/tests/raft/sim_cluster.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace flit::testing {

using raft::Index;
using raft::NodeId;

namespace {

bool HasItsRoster(const raft::Log& log) {
  const Index index = log.roster().version;
  return index <= log.base().index ||
         (index <= log.last_index() && log[index].command == Encode(log.roster()));
}

}  // namespace

SimCluster::SimCluster(uint64_t seed, size_t nodes, raft::ReplicaOptions shared_options)
    : dice(seed),
      network(sim::Network::Create({.seed = seed}).value()),
      options(std::move(shared_options)) {
  options.bootstrap = true;
  for (size_t id = 0; id < nodes; ++id) {
    Member& member = members[AddSpare()];
    member.is_founder = true;
    options.peers.push_back(member.address);
  }
  roster = raft::Roster::Of(options.peers);
}

NodeId SimCluster::AddSpare() {
  const std::string name = absl::StrCat("node", members.size());
  members.push_back({network.AddHost(name).value(), name + ":1", /*is_founder=*/false});
  return members.size() - 1;
}

absl::Status SimCluster::Start(NodeId id) {
  Member& member = members[id];
  raft::ReplicaOptions own = options;
  if (member.is_founder) {
    own.id = id;
  } else {
    own.peers.clear();
    own.bootstrap = false;
  }
  own.seed = 1 + dice.Below(UINT32_MAX);
  own.on_apply = [this, id](Index index, const raft::Entry& entry) { OnApply(id, index, entry); };
  own.on_event = [this](const std::string& line) {
    events.push_back(line);
    if (line.starts_with("received a snapshot")) ++snapshots_installed;
    if (line.starts_with("repaired")) ++torn_tails;
  };
  auto replica = raft::Replica::Open(own, in_memory ? nullptr : member.files.Open());
  if (!replica.ok()) return replica.status();
  member.replica = *replica;
  OpenOn(network, member.host, {.listen = member.address}, member.endpoint);
  member.replica->Serve(*member.endpoint, [&] {
    return member.files.NewBackground(*member.endpoint, dice, slowest_job);
  });
  return absl::OkStatus();
}

void SimCluster::StartAll() {
  for (NodeId id = 0; id < members.size(); ++id) {
    if (members[id].replica != nullptr) continue;
    if (const absl::Status status = Start(id); !status.ok()) violation = status.ToString();
  }
}

void SimCluster::Kill(NodeId id) {
  Member& member = members[id];
  member.host.Crash();
  member.files.Interrupt(dice);
  member.endpoint.reset();
  member.replica.reset();
}

void SimCluster::CutPower(NodeId id) {
  Kill(id);
  members[id].files.CutPower(dice);
}

void SimCluster::Wipe(NodeId id) {
  Kill(id);
  members[id].files.Wipe();
}

raft::Identity SimCluster::IdentityOf(NodeId id) const {
  return {id, static_cast<NodeId>(options.peers.size()), absl::StrJoin(options.peers, ",")};
}

void SimCluster::ForgetHistory() {
  leaders.clear();
  committed.clear();
}

void SimCluster::Isolate(NodeId id) {
  for (const Member& other : members) {
    if (&other == &members[id]) continue;
    network.Block(other.host, members[id].host);
    network.Block(members[id].host, other.host);
  }
}

NodeId SimCluster::leader() const {
  NodeId best = raft::kNobody;
  raft::Term latest = 0;
  for (NodeId id = 0; id < members.size(); ++id) {
    if (members[id].replica == nullptr) continue;
    const raft::Node& node = members[id].replica->node();
    if (node.role() == raft::Role::kLeader && node.term() > latest)
      std::tie(best, latest) = std::pair(id, node.term());
  }
  return best;
}

bool SimCluster::AllCaughtUp() const {
  const NodeId id = leader();
  if (id == raft::kNobody) return false;
  const raft::Node& leading = members[id].replica->node();
  return !leading.roster().is_changing() && std::ranges::all_of(members, [&](const Member& member) {
    if (member.replica == nullptr || leading.roster().At(member.address) == nullptr) return true;
    const raft::NodeStatus status = member.replica->status();
    return !status.catching_up && status.applied == leading.log().last_index();
  });
}

bool SimCluster::RunUntil(const std::function<bool()>& condition, Duration limit) {
  return network.RunUntil(
      [&] {
        CheckLeaders();
        if (std::exchange(checked_commits_, committed.size()) < committed.size())
          CheckWhoCouldBeElected();
        return condition();
      },
      limit);
}

void SimCluster::OnApply(NodeId id, Index index, const raft::Entry& entry) {
  if (index == committed.size() + 1) {
    committed.push_back({entry, members[id].replica->node().term()});
    if (std::optional<raft::Roster> next = raft::ParseRoster(entry.command)) roster = *next;
  }
  if (index > committed.size() || committed[index - 1].entry.term != entry.term ||
      committed[index - 1].entry.command != entry.command) {
    violation = absl::StrCat("unsafe: node ", id, " applied another entry at index ", index);
  }
}

void SimCluster::CheckLeaders() {
  for (const Member& member : members) {
    if (member.replica == nullptr || member.replica->node().role() != raft::Role::kLeader) continue;
    const raft::Node& node = member.replica->node();
    const auto [known, fresh] = leaders.emplace(node.term(), node.id());
    if (known->second != node.id())
      violation = absl::StrCat("unsafe: term ", node.term(), " has two leaders");
    for (Index index = node.log().base().index + 1; fresh && index <= committed.size(); ++index) {
      const Committed& old = committed[index - 1];
      if (old.by_term >= node.term() || node.log().Has({old.entry.term, index})) continue;
      violation = absl::StrCat("unsafe: the leader of term ", node.term(),
                               " lacks committed entry ", index);
    }
  }
}

// This finds a wrong commit at once, whether or not the faults that follow happen to undo it.
void SimCluster::CheckWhoCouldBeElected() {
  const raft::Position latest = {committed.back().entry.term, committed.size()};
  std::vector<const raft::Node*> voters;
  for (const Member& member : members) {
    if (member.replica != nullptr && member.replica->node().standing() == raft::Standing::kVoter)
      voters.push_back(&member.replica->node());
  }
  for (const raft::Node* const node : voters) {
    const raft::Log& log = node->log();
    if (log.base().index >= latest.index || log.Has(latest) || !node->roster().Votes(node->id()))
      continue;
    const auto would_vote = [&](const raft::Node* other) {
      return node->roster().Votes(other->id()) && other->log().last() <= log.last();
    };
    if (std::ranges::count_if(voters, would_vote) >= node->roster().quorum()) {
      violation = absl::StrCat("unsafe: node ", node->id(),
                               " could be elected without committed entry ", latest.index);
    }
  }
}

std::string SimCluster::Describe() const {
  std::string text;
  for (const Member& member : members) {
    if (member.replica == nullptr) continue;
    const raft::NodeStatus status = member.replica->status();
    const raft::Roster& latest = member.replica->node().roster();
    absl::StrAppend(&text, "; ", member.address, " is ", RoleOf(status), " ", status.id,
                    " in term ", status.term, ", applied ", status.applied, " of ",
                    status.last_index, ", roster ", latest.version);
    for (const raft::Member& one : latest.members)
      absl::StrAppend(&text, " ", one.id, "=", one.address, "/", NameOf(one.seat));
  }
  return text;
}

void SimCluster::CheckLogsMatch() {
  for (const Member& one : members) {
    if (one.replica != nullptr && !HasItsRoster(one.replica->node().log()))
      violation = "unsafe: a node follows a roster that its log does not have";
    for (const Member& other : members) {
      if (&one == &other) break;
      if (one.replica == nullptr || other.replica == nullptr) continue;
      const raft::Log& a = one.replica->node().log();
      const raft::Log& b = other.replica->node().log();
      bool must_match = false;
      for (Index index = std::min(a.last_index(), b.last_index());
           index > std::max(a.base().index, b.base().index); --index) {
        must_match |= a[index].term == b[index].term;
        if (must_match &&
            (a[index].term != b[index].term || a[index].command != b[index].command)) {
          violation = absl::StrCat("unsafe: two logs that match later differ at index ", index);
        }
      }
    }
  }
}

}  // namespace flit::testing
