// Real replicas on a simulated network and simulated disks, watched for breaches of Raft's safety.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flit/apps/raft/server/replica.h"
#include "flit/tests/raft/sim_files.h"
#include "flit/tests/sim/open_on.h"

namespace flit::testing {

class SimCluster {
 public:
  struct Member {
    const sim::Host host;
    const std::string address;
    bool is_founder = true;  // Otherwise it starts without an id or peers.
    SimFiles files = {};
    std::shared_ptr<raft::Replica> replica = {};  // Null while it is down.
    std::optional<Endpoint> endpoint = {};
  };

  struct Committed {
    raft::Entry entry;
    raft::Term by_term;  // At the latest.
  };

  // `options` need no id or peers. No node runs yet. Every start has `bootstrap`, as if it were
  // left in a unit file, unless a test clears it.
  SimCluster(uint64_t seed, size_t nodes, raft::ReplicaOptions shared_options = {});

  // Adds a host whose node waits for the cluster to call it. Everything here takes a host's place
  // in `members`, which is its node's id only for a founder.
  raft::NodeId AddSpare();
  absl::Status Start(raft::NodeId id);
  void StartAll();
  void Kill(raft::NodeId id);
  void CutPower(raft::NodeId id);
  // Kills it, and empties its directory.
  void Wipe(raft::NodeId id);
  raft::Identity IdentityOf(raft::NodeId id) const;
  // From the other nodes, both ways.
  void Isolate(raft::NodeId id);

  // That of the highest term, or kNobody.
  raft::NodeId leader() const;
  // Whether no change of members is under way, and each that runs has applied the whole log.
  bool AllCaughtUp() const;
  // For a new cluster on the same hosts, which may commit other entries.
  void ForgetHistory();

  // Checks after every event that no term has two leaders and that no node which lacks a committed
  // entry leads, or could be elected.
  bool RunUntil(const std::function<bool()>& condition, Duration limit);
  void RunFor(Duration duration) {
    RunUntil([] { return false; }, duration);
  }
  void CheckLogsMatch();
  // A line for each node.
  std::string Describe() const;

  Dice dice;
  sim::Network network;
  raft::ReplicaOptions options;
  bool in_memory = false;
  Duration slowest_job = std::chrono::milliseconds(2);
  std::string violation;
  std::vector<std::string> events;
  uint64_t snapshots_installed = 0;
  uint64_t torn_tails = 0;
  std::map<raft::Term, raft::NodeId> leaders;
  std::vector<Committed> committed;
  raft::Roster roster;  // The latest that is committed.
  std::deque<Member> members;

 private:
  void OnApply(raft::NodeId id, raft::Index index, const raft::Entry& entry);
  void CheckLeaders();
  void CheckWhoCouldBeElected();

  size_t checked_commits_ = 0;
};

}  // namespace flit::testing
