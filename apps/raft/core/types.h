#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace flit::raft {

using NodeId = uint32_t;
using Term = uint64_t;
using Index = uint64_t;

inline constexpr NodeId kNobody = UINT32_MAX;
inline constexpr NodeId kMostNodes = 9;

enum class Role : uint8_t { kFollower = 0, kPreCandidate = 1, kCandidate = 2, kLeader = 3 };

// Names an entry. Of two logs' last entries, the greater is that of the more up-to-date log.
struct Position {
  Term term = 0;
  Index index = 0;

  friend auto operator<=>(const Position&, const Position&) = default;
};

struct Vote {
  Term term = 0;
  NodeId candidate = kNobody;
};

// A new leader's first entry has an empty command.
struct Entry {
  Term term = 0;
  std::string command;
};

struct EntryView {
  Term term = 0;
  std::string_view command;
};

// The state machine as it was after the entry at `position`.
struct Snapshot {
  Position position;
  std::vector<std::string> pieces;
};

struct VoteRequest {
  Term term = 0;
  NodeId candidate = kNobody;
  Position last;
  bool pre = false;  // Only asks whether the vote would be granted, and changes nothing.
};

struct VoteReply {
  Term term = 0;
  bool granted = false;
};

// Without entries, a heartbeat.
struct AppendRequest {
  Term term = 0;
  NodeId leader = kNobody;
  Position previous;
  Index commit = 0;
  std::span<const EntryView> entries;
};

struct AppendReply {
  Term term = 0;
  bool accepted = false;
  // Up to here the follower's durable log matches the leader's; or, on a refusal, may match.
  Index index = 0;
};

// What a leader must remember of a request, to make sense of its outcome.
struct Ticket {
  NodeId follower = kNobody;
  uint32_t bytes = 0;  // Zero for a heartbeat.
  Term term = 0;
  uint64_t generation = 0;
  uint64_t round = 0;
};

}  // namespace flit::raft
