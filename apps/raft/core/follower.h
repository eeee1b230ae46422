// What a leader knows of another node's log, and how much it may send there.
#pragma once

#include <algorithm>

#include "flit/apps/raft/core/types.h"

namespace flit::raft {

struct Follower {
  static constexpr uint32_t kMostAppends = 64;
  static constexpr size_t kMostBytes = 8 << 20;

  enum class State : uint8_t {
    kProbing,    // One request at a time, until the logs are seen to match.
    kStreaming,  // Requests go without waiting for replies.
    kSnapshot,
  };

  bool MaySend() const {
    if (state == State::kProbing) return reachable && appends == 0;
    return state == State::kStreaming && appends < kMostAppends && bytes < kMostBytes;
  }

  // Requests that are under way belong to an earlier generation from here on.
  void Enter(State new_state) {
    state = new_state;
    ++generation;
    appends = 0;
    bytes = 0;
  }

  void OnAccepted(const Ticket& ticket, Index index) {
    match = std::max(match, index);
    next = std::max(next, match + 1);
    if (ticket.bytes == 0 || ticket.generation != generation) return;
    if (state != State::kStreaming) return Enter(State::kStreaming);
    --appends;
    bytes -= ticket.bytes;
  }

  // Lowering `match` is always safe, and lets a node that has lost its log catch up.
  void OnRefused(const Ticket& ticket, Index hint) {
    if (ticket.generation != generation) return;
    match = std::min(match, hint);
    next = hint + 1;
    Enter(State::kProbing);
  }

  void OnLost(const Ticket& ticket) {
    if (ticket.bytes == 0 || ticket.generation != generation) return;
    if (state == State::kStreaming) next = match + 1;
    reachable = false;
    Enter(State::kProbing);
  }

  // The follower can continue from the log if the leader keeps the entries after this index.
  Index NeededAfter(Index base) const {
    if (state == State::kSnapshot) return snapshot_index;
    return match >= base ? match : next - 1;
  }

  NodeId id = kNobody;
  bool votes = true;  // As the roster says.

  Index next = 1;
  Index match = 0;
  Index snapshot_index = 0;  // Of the latest snapshot that was taken for this follower.
  State state = State::kProbing;
  uint64_t generation = 0;
  uint32_t appends = 0;  // Appends of this generation that are in flight.
  size_t bytes = 0;
  bool reachable = true;  // Otherwise only heartbeats go, until one is answered.

  bool counts = true;  // Whether it counts towards a quorum, as its latest reply says.
  Admission admission = {};

  uint32_t heartbeats = 0;  // Under way.
  uint64_t asked_round = 0;
  uint64_t answered_round = 0;
  bool heard = false;  // Since the leader last checked that it has a quorum.
  bool has_answered = false;
  uint64_t silent_ticks = 0;

  // A joining node has caught up once it reaches, within an election timeout, what was
  // committed at the start of that time.
  Index lap_end = 0;
  uint64_t lap_ticks = 0;
};

}  // namespace flit::raft
