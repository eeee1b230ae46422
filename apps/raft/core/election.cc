// The part of Node that votes and campaigns.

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
      durable_(log_.last_index()),
      accepts_loss_(options.accept_loss),
      standing_(options.standing),
      incarnation_(random_() | 1) {
  RestartElectionTimer();
}

void Node::Tick() {
  ++ticks_;
  if (role_ == Role::kLeader) return TickAsLeader();
  if (ticks_ >= election_due_) leader_ = kNobody;
  if (!roster().Votes(id())) return;
  const bool is_alone = leader_ == kNobody && roster().voters() == 1;
  if (roster().voters() == 1 && standing_ != Standing::kVoter && ticks_ < options_.listen_ticks)
    return;
  if (ticks_ >= election_due_ || is_alone) return Campaign(Role::kPreCandidate);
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

// The election timer is not reset, so that a candidate which cannot win does not delay one that
// can.
void Node::BecomeFollower(Term term, NodeId leader) {
  if (term > vote_.term) SetVote({term, kNobody});
  role_ = Role::kFollower;
  leader_ = leader;
  if (leader != kNobody) accepts_loss_ = needs_consent_ = false;
}

void Node::Campaign(Role role) {
  role_ = role;
  leader_ = kNobody;
  if (role == Role::kCandidate) {
    SetVote({term() + 1, id()});
    NoteFoundingVote(log_.last());
  }
  RestartElectionTimer();
  pre_ballots_ = std::exchange(ballots_, {});
  AskForVotes();
  CountVote(id(), Answer(true));
}

VoteRequest Node::OwnVoteRequest() const {
  const bool pre = role_ == Role::kPreCandidate;
  return {pre ? term() + 1 : term(), id(), log_.last(), pre};
}

void Node::AskForVotes() {
  for (const Member& member : roster().members) {
    if (member.votes() && member.id != id() && !ballots_.Has(member.id))
      effects_.AskForVote(member.id, OwnVoteRequest());
  }
}

VoteReply Node::Answer(bool granted) const {
  return {term(), granted, standing_, standing_ == Standing::kVoter ? 0 : incarnation_};
}

void Node::CountVote(NodeId voter, const VoteReply& reply) {
  if (!roster().Votes(voter)) return;
  // A node that lost its state during this candidacy may have voted in a later term meanwhile.
  if (role_ == Role::kCandidate && reply.standing != Standing::kVoter &&
      reply.incarnation != pre_ballots_.IncarnationOf(voter)) {
    return;
  }
  ballots_.Add(voter, reply);
  const bool by_voters =
      standing_ == Standing::kVoter && ballots_.Count(Standing::kVoter) >= roster().quorum();
  if (!by_voters && !WonEveryVote()) return;
  if (role_ == Role::kPreCandidate) return Campaign(Role::kCandidate);
  BecomeLeader();
  if (by_voters) return;
  SetStanding(Standing::kVoter);
  for (Follower& follower : followers_)
    follower.admission = {ballots_.IncarnationOf(follower.id), term_start_};
}

// Whether this node may lead although too few voters back it, because every node has voted for it.
// With every node's vote, this log has each committed entry of which any copy is left, and no other
// node still leads or campaigns. A copy is certain to be left unless a majority are empty.
bool Node::WonEveryVote() {
  if (ballots_.Count() < roster().voters()) return false;
  const bool consented = log_.last_index() == 0 ? options_.bootstrap : accepts_loss_;
  // Under the next roster, or the one before, a quorum may have had only half of these voters.
  const bool is_settled = !roster().is_changing() && commit_ >= roster().version;
  const NodeId fewest_copies = is_settled ? roster().quorum() : (roster().voters() + 1) / 2;
  needs_consent_ = ballots_.Count(Standing::kEmpty) >= fewest_copies && !consented;
  return !needs_consent_;
}

VoteReply Node::OnVoteRequest(const VoteRequest& request) {
  const bool up_to_date = request.last >= log_.last();
  if (request.pre) {
    const bool led =
        role_ == Role::kLeader || (leader_ != kNobody && ticks_ < options_.election_ticks);
    return Answer(request.term > term() && up_to_date && !led);
  }
  if (request.term > term()) BecomeFollower(request.term, kNobody);
  const bool free = vote_.candidate == kNobody || vote_.candidate == request.candidate;
  if (request.term < term() || !free || !up_to_date) return Answer(false);
  if (vote_.candidate == kNobody) SetVote({term(), request.candidate});
  NoteFoundingVote(request.last);
  role_ = Role::kFollower;
  RestartElectionTimer();
  return Answer(true);
}

void Node::OnVoteReply(NodeId voter, const VoteRequest& request, const VoteReply& reply) {
  if (reply.term > term()) return BecomeFollower(reply.term, kNobody);
  if (role_ != Role::kPreCandidate && role_ != Role::kCandidate) return;
  const VoteRequest own = OwnVoteRequest();
  if (reply.granted && request.term == own.term && request.pre == own.pre) CountVote(voter, reply);
}

}  // namespace flit::raft
