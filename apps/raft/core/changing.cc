// The part of Node that changes the roster and hands leadership over. The voters change by one at a
// time, so any quorum of a roster overlaps any quorum of the next. A leader never removes itself:
// it hands over, and its successor does that.

#include <algorithm>
#include <utility>

#include "flit/apps/raft/core/node.h"

namespace flit::raft {
namespace {

// In election timeouts. Clients can write between two tries.
constexpr uint64_t kBetweenHandovers = 5;

}  // namespace

// An earlier leader may have begun another change. Once an entry of this term is committed, no node
// that holds that change can be elected.
bool Node::MayChangeRoster() const {
  return role_ == Role::kLeader && commit_ >= term_start_ && commit_ >= roster().version;
}

void Node::ProposeRoster(Roster next) {
  next.version = log_.last_index() + 1;
  Propose(Encode(next));
  FollowRoster(/*first_to_send=*/next.version);
}

void Node::FollowRoster(Index first_to_send) {
  quorum_ = roster().quorum();
  std::erase_if(followers_,
                [this](const Follower& one) { return roster().Find(one.id) == nullptr; });
  for (const Member& member : roster().members) {
    if (member.id == id()) continue;
    auto follower = std::ranges::find(followers_, member.id, &Follower::id);
    if (follower == followers_.end()) {
      follower = followers_.insert(
          follower, {.id = member.id, .next = first_to_send, .lap_end = first_to_send});
    }
    follower->votes = member.votes();
  }
}

bool Node::IsUp(const Follower& follower) const {
  return follower.counts && follower.silent_ticks < options_.election_ticks;
}

bool Node::WouldHaveQuorum(const Roster& next) const {
  NodeId staying = 0;
  NodeId up = 0;
  for (const Member& member : next.members) {
    if (member.seat != Seat::kVoting) continue;
    ++staying;
    const auto follower = std::ranges::find(followers_, member.id, &Follower::id);
    if (member.id == id() || (follower != followers_.end() && IsUp(*follower))) ++up;
  }
  return up > staying / 2;
}

bool Node::HasCaughtUp(Follower& joiner) {
  ++joiner.lap_ticks;
  if (!joiner.has_answered || !IsUp(joiner) || joiner.match < joiner.lap_end) return false;
  if (joiner.lap_ticks <= options_.election_ticks) return true;
  joiner.lap_end = commit_;
  joiner.lap_ticks = 0;
  return false;
}

void Node::AdvanceRoster() {
  // One that died just before the removal was asked for still seems up, but has not stored that.
  const auto is_voter_and_up = [this](const Follower& follower) {
    return follower.votes && follower.match >= roster().version && IsUp(follower);
  };
  const NodeId up = 1 + std::ranges::count_if(followers_, is_voter_and_up);
  for (Follower& follower : followers_) {
    const Seat seat = roster().Find(follower.id)->seat;
    if (seat == Seat::kJoining && HasCaughtUp(follower))
      return ProposeRoster(roster().Seating(follower.id, Seat::kVoting));
    if (seat != Seat::kLeaving) continue;
    Roster next = roster().Without(follower.id);
    if (up - (is_voter_and_up(follower) ? 1 : 0) >= next.quorum())
      return ProposeRoster(std::move(next));
  }
  if (roster().Find(id())->seat == Seat::kLeaving &&
      ticks_since_handover_ >= kBetweenHandovers * options_.election_ticks) {
    HandOver();
  }
}

void Node::HandOver() {
  if (role_ != Role::kLeader || is_handing_over()) return;
  const Follower* best = nullptr;
  for (const Follower& follower : followers_) {
    if (roster().Find(follower.id)->seat != Seat::kVoting || !IsUp(follower)) continue;
    // One that has just died may be as far as any other.
    if (best == nullptr || std::pair(follower.match, best->silent_ticks) >
                               std::pair(best->match, follower.silent_ticks)) {
      best = &follower;
    }
  }
  if (best == nullptr) return;
  successor_ = best->id;
  told_successor_ = false;
  ticks_since_handover_ = 0;
}

}  // namespace flit::raft
