// The calls of a cluster, as docs/services/raft-formats.md describes them. Each method's comment
// gives its request and then its reply. Readers ignore bytes after the fields that they know.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flit/apps/raft/core/roster.h"
#include "flit/apps/raft/core/types.h"
#include "flit/apps/support/bytes.h"
#include "flit/rpc/session.h"

namespace flit::raft {

// From clients. The first two replies start with an Outcome.
inline constexpr MethodId kWrite = 0x5246'0001;   // A Command; a new session's id.
inline constexpr MethodId kRead = 0x5246'0002;    // A key; its value.
inline constexpr MethodId kStatus = 0x5246'0003;  // Nothing; a NodeStatus.
// As the first two, with the number of a settled ClusterId at the end. Only that cluster obeys.
inline constexpr MethodId kWriteInCluster = 0x5246'0004;
inline constexpr MethodId kReadInCluster = 0x5246'0005;
// These three end with that number too, or with zero for any cluster.
inline constexpr MethodId kChangeMember = 0x5246'0006;  // A MemberChange; an Outcome and its id.
// Streams, whose first message is the index at which they start.
inline constexpr MethodId kList = 0x5246'0007;   // A ListRequest; pieces of pairs.
inline constexpr MethodId kWatch = 0x5246'0008;  // A WatchRequest; Changes, then the index reached.
// From other nodes. Each request starts with an Envelope, and ends with the sender's ClusterId and
// perhaps an Introduction.
inline constexpr MethodId kVote = 0x5246'0011;
inline constexpr MethodId kAppend = 0x5246'0012;
inline constexpr MethodId kInstall = 0x5246'0013;

struct NodeStatus {
  NodeId id = 0;
  Role role = Role::kFollower;
  Term term = 0;
  std::string leader;  // Its address, or empty.
  Index commit = 0;
  Index applied = 0;
  Index first_index = 0;  // Of the entries in memory.
  Index last_index = 0;
  uint64_t keys = 0;
  uint64_t sessions = 0;
  uint64_t snapshots_installed = 0;  // Received from leaders, since the node started.
  bool durable = false;
  bool catching_up = false;  // It is not a voter, or would not be one after a crash.
  ClusterId cluster = {};
  Roster roster = {};            // The latest that it knows to be committed.
  uint64_t pieces_received = 0;  // Of snapshots, since the node started.
};

struct MemberChange {
  bool adds = false;
  NodeId id = kNobody;       // Of the node to remove.
  std::string_view address;  // Of the node to add.
};

struct ListRequest {
  bool wants_values = false;
  std::string_view prefix;
};

struct WatchRequest {
  static constexpr Index kNow = UINT64_MAX;

  Index after = kNow;
  std::string_view prefix;
};

// What the log's entry at `index` did to a key.
struct Change {
  Index index = 0;
  bool deleted = false;
  std::string_view key;
  std::string_view value;
};

// The first four are by Role.
inline constexpr std::array kRoleNames = {"follower", "pre-candidate", "candidate",
                                          "leader",   "catching-up",   "removed"};
const char* RoleOf(const NodeStatus& status);
// "voting", "joining" or "leaving".
const char* NameOf(Seat seat);
// Sixteen hexadecimal digits, or "none".
std::string NameOf(ClusterId cluster);

// Keeps a node that was given the wrong peers from taking part.
struct Envelope {
  uint32_t cluster = 0;
  NodeId from = 0;
  NodeId to = 0;
};

// What a node may not know once the members have changed: who calls, and from which cluster.
struct Introduction {
  std::string_view address;
  std::string_view cluster;
  NodeId founders = 0;  // How many nodes the cluster began with.
};

struct SnapshotPiece {
  Term term = 0;
  uint64_t transfer = 0;  // Unique in the term, for this follower.
  Position position;
  uint32_t number = 0;
  uint32_t count = 0;
  std::string_view bytes;
  std::string_view roster;
};

void Write(apps::ByteWriter& writer, const NodeStatus& status);
void Write(apps::ByteWriter& writer, const MemberChange& change);
void Write(apps::ByteWriter& writer, const ListRequest& request);
void Write(apps::ByteWriter& writer, const WatchRequest& request);
void Write(apps::ByteWriter& writer, const Change& change);
void Write(apps::ByteWriter& writer, const std::optional<Introduction>& introduction);
void Write(apps::ByteWriter& writer, const Envelope& envelope);
void Write(apps::ByteWriter& writer, const ClusterId& cluster);
void Write(apps::ByteWriter& writer, const VoteRequest& request);
void Write(apps::ByteWriter& writer, const VoteReply& reply);
void Write(apps::ByteWriter& writer, const AppendRequest& request);
void Write(apps::ByteWriter& writer, const AppendReply& reply);
void Write(apps::ByteWriter& writer, const SnapshotPiece& piece);

// Check the reader afterwards. Views refer to its bytes. Fields that release 0.1 does not send
// get their defaults.
NodeStatus ReadNodeStatus(apps::ByteReader& reader);
MemberChange ReadMemberChange(apps::ByteReader& reader);
ListRequest ReadListRequest(apps::ByteReader& reader);
WatchRequest ReadWatchRequest(apps::ByteReader& reader);
Change ReadChange(apps::ByteReader& reader);
std::optional<Introduction> ReadIntroduction(apps::ByteReader& reader);
Envelope ReadEnvelope(apps::ByteReader& reader);
ClusterId ReadClusterId(apps::ByteReader& reader);
VoteRequest ReadVoteRequest(apps::ByteReader& reader, NodeId from);
VoteReply ReadVoteReply(apps::ByteReader& reader);
AppendRequest ReadAppendRequest(apps::ByteReader& reader, NodeId from,
                                std::vector<EntryView>& entries);
AppendReply ReadAppendReply(apps::ByteReader& reader);
SnapshotPiece ReadSnapshotPiece(apps::ByteReader& reader);

inline absl::Status MalformedRequest() {
  return absl::InvalidArgumentError("the request is malformed");
}
inline absl::Status MalformedAnswer() {
  return absl::InternalError("the node's answer is malformed");
}

// Asks one node about itself.
void AskStatus(Session& session, Duration timeout, Function<void(absl::StatusOr<NodeStatus>)> done);

}  // namespace flit::raft
