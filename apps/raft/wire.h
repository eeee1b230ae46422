// The calls of a cluster, as docs/services/raft-formats.md describes them. Each method's comment
// gives its request and then its reply. Readers ignore bytes after the fields that they know.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "flit/apps/raft/core/types.h"
#include "flit/apps/support/bytes.h"
#include "flit/rpc/call.h"

namespace flit::raft {

// From clients. The first two replies start with an Outcome.
inline constexpr MethodId kWrite = 0x5246'0001;   // A Command; a new session's id.
inline constexpr MethodId kRead = 0x5246'0002;    // A key; its value.
inline constexpr MethodId kStatus = 0x5246'0003;  // Nothing; a NodeStatus.
// As the first two, with the number of a settled ClusterId at the end. Only that cluster obeys.
inline constexpr MethodId kWriteInCluster = 0x5246'0004;
inline constexpr MethodId kReadInCluster = 0x5246'0005;
// From other nodes. Each request starts with an Envelope, and ends with the sender's ClusterId.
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
};

// "follower", "pre-candidate", "candidate", "leader" or "catching-up".
const char* RoleOf(const NodeStatus& status);
// Sixteen hexadecimal digits, or "none".
std::string NameOf(ClusterId cluster);

// Keeps a node that was given the wrong peers from taking part.
struct Envelope {
  uint32_t cluster = 0;
  NodeId from = 0;
  NodeId to = 0;
};

struct SnapshotPiece {
  Term term = 0;
  uint64_t transfer = 0;  // Unique in the term, for this follower.
  Position position;
  uint32_t number = 0;
  uint32_t count = 0;
  std::string_view bytes;
};

void Write(apps::ByteWriter& writer, const NodeStatus& status);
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
Envelope ReadEnvelope(apps::ByteReader& reader);
ClusterId ReadClusterId(apps::ByteReader& reader);
VoteRequest ReadVoteRequest(apps::ByteReader& reader, NodeId from);
VoteReply ReadVoteReply(apps::ByteReader& reader);
AppendRequest ReadAppendRequest(apps::ByteReader& reader, NodeId from,
                                std::vector<EntryView>& entries);
AppendReply ReadAppendReply(apps::ByteReader& reader);
SnapshotPiece ReadSnapshotPiece(apps::ByteReader& reader);

}  // namespace flit::raft
