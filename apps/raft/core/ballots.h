// Counts the votes that a candidate has been granted in one round.
#pragma once

#include <algorithm>
#include <map>

#include "flit/apps/raft/core/types.h"

namespace flit::raft {

class Ballots {
 public:
  void Add(NodeId voter, const VoteReply& reply) { granted_[voter] = reply; }
  bool Has(NodeId voter) const { return granted_.contains(voter); }
  // Zero for a voter, and for a node that has granted nothing.
  uint64_t IncarnationOf(NodeId voter) const {
    return Has(voter) ? granted_.at(voter).incarnation : 0;
  }

  NodeId Count() const { return granted_.size(); }
  NodeId Count(Standing standing) const {
    return std::ranges::count_if(
        granted_, [standing](const auto& ballot) { return ballot.second.standing == standing; });
  }

 private:
  std::map<NodeId, VoteReply> granted_;
};

}  // namespace flit::raft
