// `flit-raft list` and `watch`, and a node's metrics.

#include "absl/strings/str_cat.h"
#include "flit/tests/raft/cli/nodes_test.h"

namespace flit::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::MatchesRegex;

using Observing = NodesTest;

TEST_F(Observing, ListIsInOrderAndQuotesWhatIsNotPlain) {
  StartCluster();
  for (const char* const key : {"a/2", "b", "a/1", "a/\x1b[2J\n", "a/\xff", "a"})
    Succeeds(Start({"put", key, "x\ty"}));
  EXPECT_EQ(Succeeds(Start({"list", "a/"})), R"("a/\x1b[2J\n"
a/1
a/2
"a/\xff"
)");
  EXPECT_EQ(Succeeds(Start({"list", "b", "--values"})), "b\t\"x\\ty\"\n");
  EXPECT_EQ(Succeeds(Start({"list", "c"})), "");
  EXPECT_THAT(
      Succeeds(Start({"list", "a/\xff", "--json", "--values"})),
      MatchesRegex(
          R"(."index":[0-9]+,"pairs":.."key_base64":"YS//","value":"x.ty"..,"count":1.\s)"));
}

TEST_F(Observing, AWatchTellsEachChangeOnceThroughTheLeadersDeath) {
  StartCluster();
  Process watch = Start({"watch", "a/", "--count=3"});
  ASSERT_TRUE(AwaitOnStderr(*watch, "watching after index"));
  Succeeds(Start({"put", "a/1", "one"}));
  Succeeds(Start({"put", "b", "other"}));
  Fails(Start({"create", "a/1", "again"}), 1, "exists");
  cluster_->node(Settle()).Kill();
  Succeeds(Start({"cas", "a/1", "one", "two"}));
  Succeeds(Start({"delete", "a/1"}));
  const std::string lines = Succeeds(std::move(watch));
  EXPECT_THAT(lines,
              MatchesRegex("[0-9]+\tput\ta/1\tone\n[0-9]+\tput\ta/1\ttwo\n[0-9]+\tdelete\ta/1\n"));

  EXPECT_THAT(Succeeds(Start({"watch", "a/", "--count=1", "--json",
                              "--after=" + lines.substr(0, lines.find('\t'))})),
              MatchesRegex(R"(."index":[0-9]+,"change":"put","key":"a/1","value":"two".\s)"));
  Fails(Start({"watch", "--after=1000000"}), 1, "has reached only index");
}

TEST_F(Observing, MetricsGiveTheRoleTheLagAndTheSyncs) {
  StartCluster({"--metrics=127.0.0.1:0", "--election-timeout=2s"});
  const size_t leader = Settle();
  const size_t dead = (leader + 1) % 3;
  cluster_->node(dead).Kill();
  Succeeds(Start({"put", "key", "value"}));
  apps::ChildProcess& node = cluster_->node(leader).process();
  ASSERT_TRUE(AwaitOnStderr(node, "/metrics\n"));
  const size_t url = node.errors().find("http://");
  const std::string page =
      OutputOf({"curl", "--silent", "--noproxy", "*",
                node.errors().substr(url, node.errors().find('\n', url) - url)});
  for (const std::string& line :
       Words{R"(raft_role.role="leader". 1)", R"(raft_role.role="follower". 0)", "raft_term [1-9]",
             "raft_commit_index [3-9]",
             absl::StrCat("raft_follower_lag_entries.node=\"", dead, "\". 2"),
             "raft_sync_seconds_count [1-9]",
             R"(method_started_total.shard="0",method="raft.Status")"}) {
    EXPECT_THAT(page, ContainsRegex("\nflit_" + line));
  }
  EXPECT_THAT(page, ::testing::Not(ContainsRegex("method=\"[0-9]")));
  EXPECT_EQ(Succeeds(StartWithInput({"promtool", "check", "metrics"}, page)), "");
}

}  // namespace
}  // namespace flit::testing
