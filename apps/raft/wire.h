#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flit/apps/common/bytes.h"
#include "flit/apps/raft/core/types.h"
#include "flit/rpc/call.h"

// The calls of a cluster, as docs/raft-formats.md describes them. Readers ignore bytes after the
// fields that they know.
namespace flit::raft {

// From clients. The first two replies start with an Outcome.
inline constexpr MethodId kWrite = 0x5246'0001;   // A Command; a new session's id.
inline constexpr MethodId kRead = 0x5246'0002;    // A key; its value.
inline constexpr MethodId kStatus = 0x5246'0003;  // Nothing; a NodeStatus.
// From other nodes. Each request starts with an Envelope.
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
};

// "follower", "pre-candidate", "candidate" or "leader".
const char* NameOf(Role role);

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
void Write(apps::ByteWriter& writer, const VoteRequest& request);
void Write(apps::ByteWriter& writer, const VoteReply& reply);
void Write(apps::ByteWriter& writer, const AppendRequest& request);
void Write(apps::ByteWriter& writer, const AppendReply& reply);
void Write(apps::ByteWriter& writer, const SnapshotPiece& piece);

// Check the reader afterwards. Views refer to its bytes.
NodeStatus ReadNodeStatus(apps::ByteReader& reader);
Envelope ReadEnvelope(apps::ByteReader& reader);
VoteRequest ReadVoteRequest(apps::ByteReader& reader, NodeId from);
VoteReply ReadVoteReply(apps::ByteReader& reader);
AppendRequest ReadAppendRequest(apps::ByteReader& reader, NodeId from,
                                std::vector<EntryView>& entries);
AppendReply ReadAppendReply(apps::ByteReader& reader);
SnapshotPiece ReadSnapshotPiece(apps::ByteReader& reader);

}  // namespace flit::raft
