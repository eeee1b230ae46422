// A test fixture that starts real flit-raft nodes and runs commands against them.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/str_join.h"
#include "flit/apps/raft/cli/local_cluster.h"
#include "flit/apps/raft/cli/survey.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {

inline constexpr char kProgram[] = "apps/raft/cli/flit-raft";

class NodesTest : public DirectoryTest {
 protected:
  void StartCluster(const Words& flags = {}) {
    cluster_.emplace(raft::cli::LocalCluster::Start(kProgram, directory_.path(), flags).value());
    connect_ = absl::StrJoin(cluster_->addresses(), ",");
  }

  // Waits until there is a leader and every node has caught up with it, and gives its id.
  size_t Settle() {
    Endpoint endpoint = Endpoint::Create().value();
    return *raft::cli::Survey::Await(endpoint, cluster_->addresses(), kProgramPatience,
                                     &raft::cli::Survey::AllCaughtUp)
                .value()
                .leader;
  }

  Words ClientCommand(const Words& words) const {
    return Words{kProgram, words.front(), "--connect=" + connect_, "--timeout=1m"} +
           Words(words.begin() + 1, words.end());
  }
  Process Start(const Words& words) const { return StartProgram(ClientCommand(words)); }

  // A node beside the cluster's, with a directory of that name.
  apps::ServerProcess Serve(const std::string& name, const Words& flags) const {
    return apps::ServerProcess::Start(Words{kProgram, "serve", "--dir=" + PathOf(name)} + flags)
        .value();
  }

  std::optional<raft::cli::LocalCluster> cluster_;
  std::string connect_;
};

}  // namespace flit::testing
