// The settings of one Raft node.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flit/apps/raft/core/types.h"
#include "flit/transport/time.h"

namespace flit::raft {

struct ReplicaOptions {
  // The addresses with which the cluster began, by id. Once its members have changed, a node needs
  // neither these nor an id: it has them from its directory, or waits until the cluster calls it.
  NodeId id = kNobody;
  std::vector<std::string> peers = {};
  // Nodes and directories of different names refuse each other. Empty: the list of peers, whose
  // addresses then can never change.
  std::string cluster = {};

  // Found a new cluster, if every node is up and empty. Otherwise it has no effect.
  bool bootstrap = false;
  // Go on from this node's log, if it is the latest, although a majority of the nodes are empty.
  bool accept_loss = false;

  Duration heartbeat = std::chrono::milliseconds(20);
  // An election starts after one to two times this without a leader. At least three heartbeats.
  Duration election_timeout = std::chrono::milliseconds(200);

  // The store's footprint may not grow past this. A leader keeps to the lowest limit of any node.
  size_t memory_limit = SIZE_MAX;

  // A snapshot is stored once the log's file has grown by this, or by the data's size if that is
  // more.
  size_t snapshot_bytes = 32 << 20;
  // Entries kept in memory for followers that lag: this much, or the data's size if that is more.
  size_t kept_bytes = 8 << 20;
  // Kept beyond that, while a follower catches up or a snapshot is being stored.
  size_t catch_up_bytes = 128 << 20;
  // Writes that await their commit, or the leader's own disk. Clients hold further ones back.
  size_t uncommitted_bytes = 64 << 20;
  // The size of one request to a follower, of a piece of a snapshot and of a step of the log's
  // file.
  size_t batch_bytes = 512 << 10;

  // Client sessions. The leader's value applies.
  size_t most_sessions = 16'384;

  // The disk has failed, or its data cannot be used, and the node has stopped taking part. On the
  // endpoint's thread.
  std::function<void(const absl::Status&)> on_failure = {};
  // A line for the operator: a new leader, a snapshot, a peer that refuses.
  std::function<void(const std::string&)> on_event = {};
  // For checking invariants: each entry, as it is applied.
  std::function<void(Index, const Entry&)> on_apply = {};
  // For election timeouts. Zero: a random one.
  uint64_t seed = 0;
};

}  // namespace flit::raft
