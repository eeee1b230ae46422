// Counts the votes that a candidate has been granted in one round.
#pragma once

#include <algorithm>
#include <array>

#include "flit/apps/raft/core/types.h"

namespace flit::raft {

class Ballots {
 public:
  void Add(NodeId voter, const VoteReply& reply) { replies_[voter] = reply; }
  bool Has(NodeId voter) const { return replies_[voter].granted; }
  // Zero for a voter, and for a node that has granted nothing.
  uint64_t IncarnationOf(NodeId voter) const { return replies_[voter].incarnation; }

  NodeId Count() const { return std::ranges::count(replies_, true, &VoteReply::granted); }
  NodeId Count(Standing standing) const {
    return std::ranges::count_if(replies_, [standing](const VoteReply& reply) {
      return reply.granted && reply.standing == standing;
    });
  }

 private:
  std::array<VoteReply, kMostNodes> replies_ = {};
};

}  // namespace flit::raft
