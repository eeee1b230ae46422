// What a leader does about an operator's wish to add or remove a node.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "flit/apps/raft/core/node.h"
#include "flit/apps/raft/wire.h"

namespace flit::raft {

// Gives the node's id if the committed roster already shows the wish. Otherwise proposes one that
// does, and gives nullopt, so the caller should ask again. It needs Node::MayChangeRoster.
// INVALID_ARGUMENT: the change is impossible, or would leave no quorum.
absl::StatusOr<std::optional<NodeId>> ChangeMember(Node& leader, const MemberChange& change);

}  // namespace flit::raft
