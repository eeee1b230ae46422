#include "flit/tests/raft/transports/failover.h"

#include <gtest/gtest.h>

#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/disk/temporary_directory.h"
#include "flit/apps/harness/listening.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {
namespace {

constexpr char kProgram[] = "apps/raft/cli/flit-raft";

apps::Report ReportIn(const std::string& json) {
  return apps::Report::FromJson(json).value_or(apps::Report());
}

class Cluster {
 public:
  explicit Cluster(const ClusterNetwork& network) : network_(network) {
    std::vector<std::string> addresses;
    addresses.reserve(network.nodes.size());
    for (const ClusterNetwork::Node& node : network.nodes) addresses.push_back(node.address);
    peers_ = absl::StrJoin(addresses, ",");
  }

  void Start() {
    for (const ClusterNetwork::Node& node : network_.nodes) {
      const std::string id = absl::StrCat(servers_.size());
      // Four processes share few processors, which may be emulated. Nobody else is on the network.
      servers_.push_back(
          StartProgram(Words{kProgram, "serve", "--id", id, "--peers", peers_, "--dir",
                             directory_.PathOf(id), "--heartbeat", "100ms", "--election-timeout",
                             "2s", "--insecure", "--bootstrap", "--volatile"} +
                       node.flags));
    }
    for (const auto& server : servers_) {
      ASSERT_EQ(apps::AwaitListening(*server, kProgramPatience).status(), absl::OkStatus());
    }
  }

  // The output of a client's command, which must succeed.
  std::string Run(const Words& words) { return OutputOf(ClientCommand(words)); }

  void Load() {
    const apps::Report report =
        ReportIn(Run({"bench", "--window", "16", "--count", "500", "--json"}));
    EXPECT_EQ(report.Count("completed"), 500U);
    EXPECT_EQ(report.Count("failed"), 0U);
  }

  // Returns false if no leader is found.
  bool KillLeader() {
    const Instant give_up = Instant::clock::now() + kProgramPatience;
    while (Instant::clock::now() < give_up) {
      // It fails if the leader is slow to answer, which is only a reason to ask again.
      const auto status = StartProgram(ClientCommand({"status", "--json"}));
      if (!status->Wait(kProgramPatience).ok()) continue;
      const std::optional<std::string> leader = ReportIn(status->output()).Text("leader");
      for (size_t id = 0; id < servers_.size(); ++id) {
        if (leader != network_.nodes[id].address) continue;
        servers_[id].reset();
        return true;
      }
    }
    return false;
  }

  void ExpectSurvivorsRunning() {
    for (const auto& server : servers_) {
      if (server == nullptr) continue;
      EXPECT_TRUE(server->Poll()) << server->errors();
    }
  }

 private:
  Words ClientCommand(const Words& words) const {
    return Words{kProgram} + words + Words{"--connect", peers_, "--timeout", "100s"} +
           network_.client_flags;
  }

  const ClusterNetwork& network_;
  std::string peers_;
  apps::TemporaryDirectory directory_ = apps::TemporaryDirectory::Create("raft").value();
  std::vector<Process> servers_;
};

}  // namespace

void ExpectClusterOutlivesItsLeader(const ClusterNetwork& network) {
  Cluster cluster(network);
  ASSERT_NO_FATAL_FAILURE(cluster.Start());

  std::string many_packets;
  for (int i = 0; many_packets.size() < 20'000; ++i) absl::StrAppend(&many_packets, i, ",");
  cluster.Run({"put", "first", "before the load"});
  ASSERT_EQ(cluster.Run({"get", "first"}), "before the load\n");
  cluster.Load();
  cluster.Run({"put", "last", many_packets});

  ASSERT_TRUE(cluster.KillLeader());

  ASSERT_EQ(cluster.Run({"get", "first"}), "before the load\n");
  EXPECT_TRUE(cluster.Run({"get", "last"}) == many_packets + "\n");
  cluster.Load();
  cluster.Run({"put", "first", "under a new leader"});
  EXPECT_EQ(cluster.Run({"get", "first"}), "under a new leader\n");
  cluster.ExpectSurvivorsRunning();
}

}  // namespace flit::testing
