// The terms, entries and messages of the Raft algorithm.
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

// Whether a node can vouch for all that it has voted for and acknowledged. Any but a voter is
// catching up.
//   kEmpty --votes to found a cluster--> kUnsure <--its log's end is unreadable-- kVoter
//   kEmpty, kUnsure --is admitted and stores its goal, or wins every node's vote--> kVoter
//   kVoter --lacks an entry that it has acknowledged--> kEmpty
enum class Standing : uint8_t {
  kVoter = 0,
  kUnsure = 1,  // It has probably lost nothing, but cannot prove it.
  kEmpty = 2,   // It started with nothing, and may have had anything before.
};

// Tells a cluster from an earlier one at the same addresses. A leader draws the number, and settles
// it once every node has stored it. Until then, a later leader may replace it.
struct ClusterId {
  uint64_t number = 0;  // Zero: none yet.
  bool settled = false;

  friend bool operator==(const ClusterId&, const ClusterId&) = default;
};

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
  std::string roster = {};  // Encoded. Empty while the cluster has its first members.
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
  // The vote of a node that is catching up counts only if every node grants one.
  Standing standing = Standing::kVoter;
  // Identifies one run of such a node. It is random, and new at each start.
  uint64_t incarnation = 0;
};

// From a leader that every node voted for, to a follower that was catching up when it did.
struct Admission {
  uint64_t incarnation = 0;  // Zero: none.
  Index goal = 0;
};

// Without entries, a heartbeat.
struct AppendRequest {
  Term term = 0;
  NodeId leader = kNobody;
  Position previous;
  Index commit = 0;
  std::span<const EntryView> entries;
  Admission admission = {};
  bool hands_over = false;  // The follower has the whole log, and is to campaign at once.
};

struct AppendReply {
  Term term = 0;
  bool accepted = false;
  // Up to here the follower's durable log matches the leader's; or, on a refusal, may match.
  Index index = 0;
  bool counts = true;           // Whether the follower counts towards a quorum.
  uint64_t stored_cluster = 0;  // The number of the follower's ClusterId, once that is durable.
  uint64_t memory_limit = 0;    // The follower's limit on its store. Zero: it does not say.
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
