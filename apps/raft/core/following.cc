// The part of Node that accepts a leader's entries.

#include <algorithm>

#include "flit/apps/raft/core/node.h"

namespace flit::raft {

bool Node::Heed(Term term, NodeId leader) {
  if (term < vote_.term) return false;
  BecomeFollower(term, leader);
  ticks_ = 0;
  return true;
}

AppendReply Node::OnAppend(const AppendRequest& request) {
  if (!Heed(request.term, request.leader)) return AnswerAppend(false, 0);
  // What is committed is in every later leader's log, so it matches even once it is compacted.
  Index index = request.previous.index;
  if (index > commit_ && !log_.Has(request.previous)) return AnswerAppend(false, HintBefore(index));

  for (const EntryView& entry : request.entries) {
    // A late request must not cut off what came after it, so only a conflict drops entries.
    if (++index <= commit_ || log_.Has({entry.term, index})) continue;
    if (index <= log_.last_index()) {
      log_.DropAfter(index - 1);
      ForgetDurabilityAfter(index - 1);
    }
    Append(entry);
  }
  commit_ = std::max(commit_, std::min(request.commit, index));
  // A heartbeat is answered at once, so that a slow disk does not look like a dead node.
  const AppendReply reply =
      AnswerAppend(true, request.entries.empty() ? std::min(index, durable_) : index);
  if (request.hands_over && standing_ == Standing::kVoter && roster().Votes(id())) {
    ballots_ = {};
    Campaign(Role::kCandidate);
  }
  return reply;
}

// Skips the whole term of the conflicting entry.
Index Node::HintBefore(Index conflict) const {
  if (conflict > log_.last_index()) return log_.last_index();
  Index hint = conflict - 1;
  while (hint > commit_ && log_[hint].term == log_[conflict].term) --hint;
  return hint;
}

bool Node::OnSnapshot(Position position, std::optional<Roster> roster) {
  const bool needed = position.index > commit_ && !log_.Has(position);
  if (needed) {
    ForgetDurabilityAfter(commit_);
    log_ = Log(position, std::move(roster).value_or(committed_roster()));
  }
  commit_ = std::max(commit_, position.index);
  return needed;
}

void Node::Append(EntryView entry) {
  log_.Append(entry);
  effects_.SaveEntry(log_.last_index(), entry);
}

void Node::ForgetDurabilityAfter(Index index) {
  durable_ = std::min(durable_, index);
  for (Index& covered : syncing_) covered = std::min(covered, index);
}

void Node::OnSyncDone() {
  durable_ = syncing_.front();
  syncing_.pop_front();
  role_ == Role::kLeader ? AdvanceCommit() : CheckCaughtUp();
}

void Node::Compact(Index applied, size_t keep_bytes, size_t most_bytes, Index wanted_after) {
  if (log_.bytes() <= keep_bytes) return;
  while (log_.bytes() > most_bytes && log_.base().index < applied) log_.DropFirst();
  const Index until = role_ == Role::kLeader
                          ? std::min({applied, wanted_after, NeededByFollowersAfter()})
                          : applied;
  while (log_.bytes() > keep_bytes && log_.base().index < until) log_.DropFirst();
}

}  // namespace flit::raft
