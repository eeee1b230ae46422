// A client that watches and lists keys, and checks what it is told against the committed log.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "flit/apps/raft/client/client.h"
#include "flit/tests/raft/sim_cluster.h"

namespace flit::testing {

class Observer {
 public:
  Observer(SimCluster& cluster, std::string prefix);
  ~Observer() { client_.reset(); }

  // Starts a listing, and a watch from its index unless one is running.
  void Look();
  // Whether a watch that is running has been told of all that is committed.
  bool IsUpToDate() const;
  // Empty if each listing and each watch was right.
  std::string Check() const;

  size_t changes_seen() const;
  size_t listings() const { return listings_.size(); }

 private:
  using Change = std::tuple<raft::Index, bool, std::string, std::string>;
  struct Watch {
    raft::Index after = 0;
    std::vector<Change> changes = {};
  };

  std::vector<Change> CommittedChanges() const;

  SimCluster& cluster_;
  const std::string prefix_;
  std::vector<raft::Listing> listings_;
  std::vector<Watch> watches_;
  bool is_watching_ = false;
  bool saw_stale_listing_ = false;
  std::optional<Endpoint> endpoint_;
  std::optional<raft::Client> client_;
};

}  // namespace flit::testing
