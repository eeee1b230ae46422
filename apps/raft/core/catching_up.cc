// A node that may have lost its state may have voted in any term and acknowledged any entry. It
// answers no leader until it is admitted, which happens in one of two ways:
// - The others commit a new entry without it. That proves the leader current. It also dooms every
//   candidacy that this node may have voted for, since such a candidate lacks the new entry.
// - Every node votes for one leader. Then no earlier leader or candidacy is left.
// Either way the leader's log, up to the goal, has every entry for which a forgotten
// acknowledgement could ever be counted. Once the node has stored that much, it is a voter.
#include "flit/apps/raft/core/node.h"

namespace flit::raft {

void Node::SetStanding(Standing standing) {
  if (standing == standing_) return;
  standing_ = standing;
  goal_.reset();
  elected_its_leader_ = false;
  effects_.SaveStanding(standing);
}

void Node::Renumber(NodeId id) {
  options_.id = id;
  log_ = Log();
  standing_ = Standing::kEmpty;
  goal_.reset();
  elected_its_leader_ = false;
  incarnation_ = random_() | 1;
  BecomeFollower(term(), kNobody);
}

// Records that this node is voting in a new cluster's first election, and so has lost nothing.
// Otherwise a crash just after that election would look like the loss of a majority's data.
void Node::NoteFoundingVote(Position candidates_last) {
  if (standing_ == Standing::kEmpty && candidates_last.index == 0) SetStanding(Standing::kUnsure);
}

bool Node::MayAnswer(const AppendRequest& request) {
  if (!admitted() && roster().IsOnlyVoter(id())) ticks_ = 0;
  if (request.term < term()) return admitted();
  // A heartbeat names only what this node has acknowledged. If that is missing, the node's files
  // have gone back in time, as when they are restored from a backup.
  if (standing_ == Standing::kVoter && request.entries.empty() &&
      request.previous.index > commit_ && !log_.Has(request.previous)) {
    BecomeFollower(request.term, kNobody);
    SetStanding(Standing::kEmpty);
    incarnation_ = random_() | 1;
  }
  if (standing_ != Standing::kVoter && request.admission.incarnation == incarnation_) {
    elected_its_leader_ = true;
    Admit(request.leader, {request.term, request.admission.goal});
  }
  return admitted();
}

void Node::Admit(NodeId leader, Position goal) {
  // The node may have voted in this term and forgotten. A vote for the leader rules out a second.
  if (Heed(goal.term, leader) && vote_.candidate != leader) SetVote({goal.term, leader});
  goal_ = goal;
  CheckCaughtUp();
}

void Node::CheckCaughtUp() {
  if (!goal_) return;
  const bool stored =
      durable_ < log_.base().index ? durable_ >= goal_->index : log_.PositionOf(durable_) >= *goal_;
  if (stored) SetStanding(Standing::kVoter);
}

// A leader that needed every vote has no quorum without its electors, so they count at once. They
// still cannot acknowledge a new entry before they hold all the earlier ones.
AppendReply Node::AnswerAppend(bool accepted, Index index) const {
  return {term(), accepted, index, standing_ == Standing::kVoter || elected_its_leader_};
}

}  // namespace flit::raft
