// The members of a cluster.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flit/apps/raft/core/types.h"

namespace flit::raft {

// An operator's request only marks a member. The leader takes the step that changes the voters.
//   added --> kJoining --has caught up--> kVoting --removal is asked--> kLeaving --> removed
enum class Seat : uint8_t { kVoting = 0, kJoining = 1, kLeaving = 2 };

struct Member {
  bool votes() const { return seat != Seat::kJoining; }

  NodeId id = 0;
  Seat seat = Seat::kVoting;
  std::string address;
};

struct Roster {
  // A new cluster's, in which a node's id is the place of its address.
  static Roster Of(const std::vector<std::string>& addresses);

  // Null if there is none.
  const Member* Find(NodeId id) const;
  const Member* At(std::string_view address) const;
  bool Votes(NodeId id) const { return Find(id) != nullptr && Find(id)->votes(); }
  bool HasRemoved(NodeId id) const { return id < next_id && Find(id) == nullptr; }

  NodeId voters() const;
  NodeId quorum() const { return voters() / 2 + 1; }
  bool IsOnlyVoter(NodeId id) const { return voters() == 1 && Votes(id); }
  // Whether the next roster may have other voters.
  bool is_changing() const;

  // These give the roster that follows from one change.
  Roster Adding(std::string address) const;
  Roster Seating(NodeId id, Seat seat) const;
  Roster Without(NodeId id) const;

  Index version = 0;   // The index of the entry that holds it. Zero for that of a new cluster.
  NodeId next_id = 0;  // No id is used twice.
  std::vector<Member> members;
};

// In the log, a roster is a command with this first byte, which no client's command has.
inline constexpr char kRosterVerb = 'R';

std::string Encode(const Roster& roster);
// Gives nullopt for any other command.
std::optional<Roster> ParseRoster(std::string_view command);

}  // namespace flit::raft
