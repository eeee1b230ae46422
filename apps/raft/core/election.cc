#include <utility>

#include "flit/apps/raft/core/node.h"

namespace flit::raft {

Node::Node(const NodeOptions& options, Vote vote, Log log, Effects& effects)
    : options_(options),
      effects_(effects),
      random_(options.seed),
      vote_(vote),
      log_(std::move(log)),
      commit_(log_.base().index),
      durable_(log_.last_index()) {
  RestartElectionTimer();
}

void Node::Tick() {
  ++ticks_;
  if (role_ == Role::kLeader) return TickAsLeader();
  if (ticks_ >= election_due_ || options_.nodes == 1) return Campaign(Role::kPreCandidate);
  // A request may have been lost, or refused a moment before the voter gave up on the old leader.
  if (role_ != Role::kFollower) AskForVotes();
}

void Node::StandAside() {
  BecomeFollower(term(), kNobody);
  RestartElectionTimer();
}

void Node::SetVote(Vote vote) {
  vote_ = vote;
  effects_.SaveVote(vote);
}

void Node::RestartElectionTimer() {
  ticks_ = 0;
  election_due_ = options_.election_ticks + random_() % options_.election_ticks;
}

// The timer runs on, so that a candidate which cannot win does not put off one that can.
void Node::BecomeFollower(Term term, NodeId leader) {
  if (term > vote_.term) SetVote({term, kNobody});
  role_ = Role::kFollower;
  leader_ = leader;
}

void Node::Campaign(Role role) {
  role_ = role;
  leader_ = kNobody;
  if (role == Role::kCandidate) SetVote({term() + 1, id()});
  RestartElectionTimer();
  votes_.reset();
  AskForVotes();
  CountVote(id());
}

VoteRequest Node::OwnVoteRequest() const {
  const bool pre = role_ == Role::kPreCandidate;
  return {pre ? term() + 1 : term(), id(), log_.last(), pre};
}

void Node::AskForVotes() {
  for (NodeId voter = 0; voter < options_.nodes; ++voter) {
    if (voter != id() && !votes_[voter]) effects_.AskForVote(voter, OwnVoteRequest());
  }
}

void Node::CountVote(NodeId voter) {
  if (votes_.set(voter).count() < quorum()) return;
  if (role_ == Role::kPreCandidate) return Campaign(Role::kCandidate);
  BecomeLeader();
}

VoteReply Node::OnVoteRequest(const VoteRequest& request) {
  const bool up_to_date = request.last >= log_.last();
  if (request.pre) {
    const bool led =
        role_ == Role::kLeader || (leader_ != kNobody && ticks_ < options_.election_ticks);
    return {term(), request.term > term() && up_to_date && !led};
  }
  if (request.term > term()) BecomeFollower(request.term, kNobody);
  const bool free = vote_.candidate == kNobody || vote_.candidate == request.candidate;
  if (request.term < term() || !free || !up_to_date) return {term(), false};
  if (vote_.candidate == kNobody) SetVote({term(), request.candidate});
  role_ = Role::kFollower;
  RestartElectionTimer();
  return {term(), true};
}

void Node::OnVoteReply(NodeId voter, const VoteRequest& request, const VoteReply& reply) {
  if (reply.term > term()) return BecomeFollower(reply.term, kNobody);
  if (role_ != Role::kPreCandidate && role_ != Role::kCandidate) return;
  const VoteRequest own = OwnVoteRequest();
  if (reply.granted && request.term == own.term && request.pre == own.pre) CountVote(voter);
}

}  // namespace flit::raft
