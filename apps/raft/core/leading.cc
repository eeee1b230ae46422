// The part of Node that replicates and commits entries as the leader.

#include <algorithm>
#include <array>
#include <functional>

#include "flit/apps/raft/core/node.h"

namespace flit::raft {
namespace {

// Reads that arrive while this many heartbeats are unanswered share the next.
constexpr uint32_t kMostHeartbeatsForReads = 2;

}  // namespace

template <typename Value>
uint64_t Node::ReachedByQuorum(uint64_t own, Value Follower::* member) const {
  std::array<uint64_t, kMostNodes> values = {};
  size_t count = 0;
  values[count++] = own;
  for (const Follower& follower : followers_) {
    if (follower.votes && follower.counts) values[count++] = follower.*member;
  }
  std::ranges::sort(values, std::greater());
  return values[quorum_ - 1];
}

void Node::BecomeLeader() {
  role_ = Role::kLeader;
  leader_ = id();
  ticks_ = 0;
  accepts_loss_ = needs_consent_ = false;
  successor_ = kNobody;
  ticks_since_handover_ = UINT32_MAX;
  followers_.clear();
  FollowRoster(/*first_to_send=*/log_.last_index() + 1);
  // Entries of earlier terms commit only once an entry of this term does, so propose an empty one.
  term_start_ = Propose({});
}

void Node::TickAsLeader() {
  if (ticks_ >= 2 * options_.election_ticks) {
    RestartElectionTimer();
    if (ReachedByQuorum(1, &Follower::heard) == 0) return BecomeFollower(term(), kNobody);
    for (Follower& follower : followers_) follower.heard = false;
  }
  if (++ticks_since_handover_ >= options_.election_ticks) successor_ = kNobody;
  if (roster().is_changing() && !is_handing_over() && MayChangeRoster()) AdvanceRoster();
  for (Follower& follower : followers_) {
    ++follower.silent_ticks;
    SendHeartbeat(follower);
  }
}

Index Node::Propose(std::string_view command) {
  Append({term(), command});
  return log_.last_index();
}

// Only a heartbeat sent after the read arrived shows that no other leader had committed anything.
ReadPoint Node::StartRead() { return {++round_, std::max(commit_, term_start_)}; }

uint64_t Node::ConfirmedRound() const { return ReachedByQuorum(round_, &Follower::answered_round); }

void Node::Flush() {
  if (role_ != Role::kLeader) return;
  for (Follower& follower : followers_) {
    Replicate(follower);
    if ((follower.asked_round < round_ && follower.heartbeats < kMostHeartbeatsForReads) ||
        (MaySucceed(follower) && !told_successor_)) {
      SendHeartbeat(follower);
    }
  }
}

// The writes that wait here are answered first.
bool Node::MaySucceed(const Follower& follower) const {
  return follower.id == successor_ && std::min(follower.match, commit_) == log_.last_index();
}

void Node::Replicate(Follower& follower) {
  const NodeId peer = follower.id;
  // A joining node gets only what is committed. It cannot campaign, so with a later log than the
  // voters' it could refuse the only one of them that might win.
  const Index last = follower.votes ? log_.last_index() : commit_;
  while (follower.next <= last && follower.MaySend()) {
    if (follower.next <= log_.base().index) {
      follower.Enter(Follower::State::kSnapshot);
      return effects_.SendSnapshot({peer, /*bytes=*/1, term(), follower.generation, round_});
    }
    const Position previous = log_.PositionOf(follower.next - 1);
    size_t bytes = 0;
    batch_.clear();
    for (Index index = follower.next; index <= last && bytes < options_.batch_bytes; ++index) {
      batch_.push_back({log_[index].term, log_[index].command});
      bytes += Log::BytesOf(log_[index]);
    }
    if (follower.state == Follower::State::kStreaming) follower.next += batch_.size();
    ++follower.appends;
    follower.bytes += bytes;
    effects_.SendAppend({term(), id(), previous, commit_, batch_, follower.admission},
                        {peer, static_cast<uint32_t>(bytes), term(), follower.generation, round_});
  }
}

// It names only what the follower is known to have, so it cannot fail by overtaking entries.
void Node::SendHeartbeat(Follower& follower) {
  const Position previous =
      follower.match < log_.base().index ? Position() : log_.PositionOf(follower.match);
  ++follower.heartbeats;
  follower.asked_round = round_;
  told_successor_ |= MaySucceed(follower);
  effects_.SendAppend(
      {term(), id(), previous, commit_, {}, follower.admission, MaySucceed(follower)},
      {follower.id, /*bytes=*/0, term(), follower.generation, round_});
}

// Null if the ticket is of another term, or its node has been removed.
Follower* Node::FollowerOf(const Ticket& ticket) {
  if (role_ != Role::kLeader || ticket.term != term()) return nullptr;
  const auto found = std::ranges::find(followers_, ticket.follower, &Follower::id);
  return found == followers_.end() ? nullptr : &*found;
}

void Node::OnAppendReply(const Ticket& ticket, const AppendReply& reply) {
  if (reply.term > term()) return BecomeFollower(reply.term, kNobody);
  Follower* const found = FollowerOf(ticket);
  if (found == nullptr) return;
  Follower& follower = *found;
  if (ticket.bytes == 0 && follower.heartbeats > 0) --follower.heartbeats;
  follower.heard = follower.has_answered = follower.reachable = true;
  follower.counts = reply.counts;
  follower.silent_ticks = 0;
  follower.answered_round = std::max(follower.answered_round, ticket.round);
  if (!reply.accepted) return follower.OnRefused(ticket, std::min(reply.index, log_.last_index()));
  follower.OnAccepted(ticket, std::min(reply.index, log_.last_index()));
  AdvanceCommit();
}

void Node::OnLost(const Ticket& ticket) {
  Follower* const found = FollowerOf(ticket);
  if (found == nullptr) return;
  Follower& follower = *found;
  if (ticket.bytes == 0 && follower.heartbeats > 0) --follower.heartbeats;
  follower.OnLost(ticket);
}

void Node::OnSnapshotTaken(const Ticket& ticket, Index index) {
  if (IsCurrent(ticket)) FollowerOf(ticket)->snapshot_index = index;
}

bool Node::IsCurrent(const Ticket& ticket) {
  const Follower* const follower = FollowerOf(ticket);
  return follower != nullptr && ticket.generation == follower->generation;
}

void Node::AdvanceCommit() {
  const Index stored = ReachedByQuorum(durable_, &Follower::match);
  if (stored >= term_start_) commit_ = std::max(commit_, stored);
}

// Without these entries, a follower would need another snapshot as soon as it had stored one.
Index Node::NeededByFollowersAfter() const {
  const Index base = log_.base().index;
  Index least = log_.last_index();
  for (const Follower& follower : followers_) {
    // One that is storing a snapshot may be silent for long. If it dies, the transfer fails.
    const bool alive = follower.state == Follower::State::kSnapshot ||
                       follower.silent_ticks < uint64_t{2} * options_.election_ticks;
    const Index needed = follower.NeededAfter(base);
    if (alive && needed >= base) least = std::min(least, needed);
  }
  return least;
}

}  // namespace flit::raft
