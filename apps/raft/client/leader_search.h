// Finds a cluster's leader for a client.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flit/apps/raft/wire.h"
#include "flit/rpc/cluster/replica_set.h"

namespace flit::raft {

// Tracks who leads, and pins a set of the nodes to it. It asks all nodes at once, so a dead node
// costs no timeout. Calls to the current leader keep running meanwhile, so a slow leader does not
// get the same work twice.
class LeaderSearch : public std::enable_shared_from_this<LeaderSearch> {
 public:
  // `on_found` runs, from a poll, whenever it has found a leader.
  LeaderSearch(Endpoint& endpoint, const std::vector<std::string>& addresses,
               Function<void()> on_found);

  // Its calls go to the leader, for as long as that can be reached.
  ReplicaSet& nodes() { return nodes_; }
  bool has_leader() const { return has_leader_; }
  const std::string& leader() const { return leader_; }  // The latest that was found.
  // Counts the leaders that have been found.
  uint64_t reign() const { return reign_; }

  // The number of the first settled cluster that was found, or zero. Other clusters' leaders are
  // ignored.
  uint64_t cluster() const { return cluster_.settled ? cluster_.number : 0; }
  // The leader had an identity that it had yet to settle, so asking again may give one.
  bool cluster_is_unsettled() const { return cluster_.number != 0 && !cluster_.settled; }

  // Asks every node for its status, except those with a question outstanding.
  void Ask();
  // Gives up on the leader of that reign, if it still is the leader.
  void Doubt(uint64_t reign);

  // From now on, asks the leader for its roster each second, so that even an idle client follows
  // the cluster to other nodes. Call it once.
  void KeepUpToDate();

  // What each node last said.
  std::string Describe() const;

 private:
  struct Contact {
    bool asked = false;
    bool leads = false;  // As it last said.
    std::string news = "no answer";
  };

  // Lists the given nodes, the leader and `others`, and asks those that are new.
  void Relist(const std::vector<std::string>& others);
  void Add(const std::string& address);
  void Learn(const NodeStatus& status);
  void Ask(const std::string& address);
  void OnStatus(const std::string& address, const absl::StatusOr<NodeStatus>& status);

  Endpoint& endpoint_;
  const std::vector<std::string> given_;
  Function<void()> on_found_;
  std::map<std::string, Contact> contacts_;
  std::optional<Index> roster_version_;
  Replicas::Publish publish_;
  std::vector<std::string> listed_;
  ReplicaSet nodes_;
  std::string leader_;
  bool has_leader_ = false;
  Term term_ = 0;
  ClusterId cluster_;
  uint64_t reign_ = 0;
};

inline absl::Status NeedsUpgrade() {
  return absl::UnimplementedError("the leader is of release 0.1; upgrade every node first");
}

}  // namespace flit::raft
