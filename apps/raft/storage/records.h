// What the frames of a node's two files hold, as docs/services/raft-formats.md describes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flit/apps/raft/core/log.h"
#include "flit/apps/raft/storage/frames.h"

namespace flit::raft {

inline constexpr char kLogName[] = "log";
inline constexpr char kSnapshotName[] = "snapshot";
inline constexpr char kDivergedName[] = "diverged";
inline constexpr std::string_view kLogMagic = "FLITRLOG";
inline constexpr std::string_view kSnapshotMagic = "FLITRSNP";

// The node and cluster that the files belong to.
struct Identity {
  NodeId id = 0;
  NodeId nodes = 0;  // How many the cluster began with.
  std::string cluster;

  friend bool operator==(const Identity&, const Identity&) = default;
};

// Which cluster the node is in, and whether it may vote there.
struct Membership {
  Standing standing = Standing::kEmpty;
  ClusterId cluster = {};
  // The node had its Identity from the cluster, and not from its options.
  bool was_introduced = false;
};

void AppendVote(Vote vote, std::string& records);
void AppendMembership(const Membership& membership, std::string& records);
void AppendFingerprint(uint64_t fingerprint, std::string& records);
void AppendEntry(Index index, EntryView entry, std::string& records);
// The first frame of a log file: all of `log` that comes after `base`.
std::string EncodeLog(const Identity& identity, const Membership& membership, Position base,
                      Vote vote, const Log& log);
// The first frame of a snapshot file.
std::string EncodeSnapshotHead(const Identity& identity, const Snapshot& snapshot);

struct Recovered {
  std::optional<Identity> owner;  // None for a directory that any node may take.
  Vote vote;
  Membership membership;
  Snapshot snapshot;
  Log log = Log();                      // From the snapshot on.
  uint64_t torn_bytes = 0;              // Dropped from the log's end.
  std::optional<uint64_t> fingerprint;  // Of the file that the log was written to.
  bool copied = false;       // The log is now in another file, so it may be an old backup.
  std::optional<Tail> tail;  // Of the log's file, unless a new one must be made.

  // Whether the owner is the cluster's only voter.
  bool is_alone() const;
};

inline absl::Status Diverged() {
  return absl::DataLossError(
      "this node's data is from when it was alone, and its cluster has grown since; start it on an "
      "empty directory");
}

// Reads a directory, which may be empty, and changes nothing in it.
absl::StatusOr<Recovered> Recover(Directory& directory);

// "node 1 of the 3 in cluster NAME".
std::string NameOf(const Identity& identity);

}  // namespace flit::raft
