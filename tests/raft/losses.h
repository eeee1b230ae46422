// Which nodes a story may make lose their data, so that the cluster should still survive.
#pragma once

#include <algorithm>
#include <set>

#include "flit/tests/raft/sim_cluster.h"

namespace flit::testing {

// A cluster survives while the nodes that have lost data, and not caught up since, are no quorum.
class Losses {
 public:
  explicit Losses(const SimCluster& cluster) : cluster_(cluster) {}

  // Counts the loss if it is allowed.
  bool Allow(raft::NodeId host, bool members_change) {
    std::erase_if(lost_, [this](raft::NodeId other) {
      const auto& replica = cluster_.members[other].replica;
      return replica != nullptr && !replica->status().catching_up;
    });
    std::set<raft::NodeId> lost = lost_;
    lost.insert(host);
    if (members_change ? !SparesEveryRoster(lost) : lost.size() > cluster_.members.size() / 2)
      return false;
    lost_ = lost;
    ++count_;
    return true;
  }

  uint64_t count() const { return count_; }

 private:
  // Any node that is leaving may be gone in a moment.
  bool Spares(const raft::Roster& roster, const std::set<raft::NodeId>& lost) const {
    const auto votes = [&](raft::NodeId host) {
      const raft::Member* const member = roster.At(cluster_.members[host].address);
      return member != nullptr && member->votes();
    };
    return 2 * std::ranges::count_if(lost, votes) <
           std::ranges::count(roster.members, raft::Seat::kVoting, &raft::Member::seat);
  }

  bool SparesEveryRoster(const std::set<raft::NodeId>& lost) const {
    return Spares(cluster_.roster, lost) &&
           std::ranges::all_of(cluster_.members, [&](const SimCluster::Member& member) {
             if (member.replica == nullptr) return true;
             const raft::Roster& roster = member.replica->node().roster();
             return roster.version <= cluster_.roster.version || Spares(roster, lost);
           });
  }

  const SimCluster& cluster_;
  std::set<raft::NodeId> lost_;
  uint64_t count_ = 0;
};

}  // namespace flit::testing
