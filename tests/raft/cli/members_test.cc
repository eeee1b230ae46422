// `flit-raft member`, on real nodes.
#include <atomic>
#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/cli/ledger.h"
#include "flit/tests/raft/cli/nodes_test.h"

namespace flit::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// One client, which writes without pause and reads back all that was acknowledged.
class CheckedLoad {
 public:
  explicit CheckedLoad(const std::vector<std::string>& addresses)
      : thread_([this, addresses] { Run(addresses); }) {}
  ~CheckedLoad() { Finish().IgnoreError(); }

  void AwaitProgress() {
    for (const uint64_t before = rounds_; rounds_ < before + 2 && !has_ended_;)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  absl::Status Finish() {
    has_ended_ = true;
    if (thread_.joinable()) thread_.join();
    return status_;
  }

 private:
  void Run(const std::vector<std::string>& addresses) {
    raft::cli::Ledger ledger;
    Endpoint endpoint = Endpoint::Create().value();
    raft::Client client(endpoint, addresses, kProgramPatience);
    for (; !has_ended_ && status_.ok(); ++rounds_) status_ = ledger.Write(endpoint, client, 10);
    status_.Update(ledger.Audit(endpoint, client));
    has_ended_ = true;
  }

  std::atomic<uint64_t> rounds_ = 0;
  std::atomic<bool> has_ended_ = false;
  absl::Status status_;
  std::thread thread_;
};

class Members : public NodesTest {
 protected:
  Process Member(const Words& words) const {
    return StartProgram(Words{kProgram, "member"} + words +
                        Words{"--connect=" + connect_, "--timeout=1m"});
  }
  apps::ServerProcess& Spare(size_t place) {
    return spares_.emplace_back(Serve(absl::StrCat("spare", place), {"--listen=" + spare(place)}));
  }
  const std::string& spare(size_t place) const { return ports_.addresses[place]; }

  const raft::cli::ReservedPorts ports_ = raft::cli::ReservedPorts::Find(5).value();
  std::deque<apps::ServerProcess> spares_;
};

TEST_F(Members, GoFromThreeToFiveAndToThreeOthersWithNoFailedOperation) {
  StartCluster({"--snapshot-bytes=64KiB"});
  CheckedLoad load({cluster_->addresses()[0]});
  load.AwaitProgress();
  const auto add = [&](size_t place) {
    Spare(place);
    EXPECT_EQ(Succeeds(Member({"add", spare(place)})),
              absl::StrCat("node ", 3 + place, " at ", spare(place), " votes\n"));
    connect_ += "," + spare(place);
    load.AwaitProgress();
  };
  const auto remove = [&](const std::string& node, apps::ServerProcess& server) {
    EXPECT_THAT(Succeeds(Member({"remove", node})), HasSubstr("is removed"));
    EXPECT_EQ(server.Stop().status(), absl::OkStatus());
    load.AwaitProgress();
  };
  add(0);
  add(1);
  EXPECT_EQ(CountLines(Succeeds(Member({"list"}))), 1 + 5);
  for (size_t id = 0; id < 3; ++id) {
    add(2 + id);
    remove(std::to_string(id), cluster_->node(id));
  }
  for (size_t place = 0; place < 2; ++place) remove(spare(place), spares_[place]);
  EXPECT_THAT(
      Succeeds(Member({"list", "--json"})),
      ::testing::MatchesRegex(R"(."members":.(."id":[567],[^}]*"state":"voting"[^}]*.,?){3}..\s)"));
  EXPECT_EQ(load.Finish(), absl::OkStatus());

  // They need nothing but their directories.
  Succeeds(Start({"put", "key", "value"}));
  for (size_t place = 2; place < 5; ++place) spares_[place].Kill();
  for (size_t place = 2; place < 5; ++place) Spare(place);
  EXPECT_EQ(Succeeds(Start({"get", "key"})), "value\n");
}

TEST_F(Members, ANodeMayStartAfterItIsAddedAndWithItsPlaceInALongerList) {
  StartCluster();
  Succeeds(Start({"put", "key", "value"}));
  EXPECT_THAT(Succeeds(Member({"add", spare(0)})), HasSubstr("is not up"));
  EXPECT_THAT(Succeeds(Member({"list"})), ContainsRegex(spare(0) + " +joining +unreachable"));
  const Words flags = {"--id=3", absl::StrCat("--peers=", connect_, ",", spare(0))};
  for (int start = 0; start < 2; ++start) {
    apps::ServerProcess node = Serve("late", flags);
    EXPECT_THAT(Succeeds(Member({"add", spare(0)})), HasSubstr(" votes"));
    EXPECT_TRUE(AwaitOnStderr(node.process(), "3 at " + spare(0)));
  }
}

TEST_F(Members, ARemovedNodeSaysSoAndSendsClientsOn) {
  StartCluster();
  Succeeds(Start({"put", "key", "value"}));
  const size_t leader = Settle();
  Succeeds(Member({"remove", std::to_string(leader)}));
  EXPECT_TRUE(AwaitOnStderr(cluster_->node(leader).process(), "this node has been removed"));
  connect_ = cluster_->addresses()[leader];
  EXPECT_EQ(Succeeds(Start({"get", "key"})), "value\n");
  EXPECT_EQ(ReportOf(Start({"status", "--json"})).Text("nodes.0.role"), "removed");
  Fails(Member({"add", connect_}), 1, "has data.*empty directory");
}

TEST_F(Members, MistakesAreRefusedWithTheirCause) {
  const apps::ServerProcess alone =
      Serve("alone", {"--id=0", "--peers=" + spare(0), "--bootstrap"});
  connect_ = spare(0);
  Fails(Member({"remove", "0"}), 1, "the last that votes");
  Fails(Member({"remove", "7"}), 1, "no member has the id or address '7'");
  Fails(Member({"add", "0.0.0.0" + spare(1).substr(spare(1).find(':'))}), 1,
        "cannot reach '0.0.0.0");
  Fails(Member({"add", "nowhere"}), 2, "nowhere");
  Fails(Member({"add", "localhost" + spare(0).substr(spare(0).find(':'))}), 1,
        "under another address");
  Fails(StartProgram({kProgram, "member"}), 2, "add, remove, list");
  EXPECT_EQ(CountLines(Succeeds(Member({"list"}))), 1 + 1);
}

// With their timeout, the others would not notice in time that the leader had gone.
TEST_F(Members, ALeaderThatIsStoppedHandsOver) {
  apps::ServerProcess first =
      Serve("first", {"--id=0", "--peers=" + spare(0), "--bootstrap", "--election-timeout=1s"});
  connect_ = spare(0);
  for (size_t place = 1; place < 3; ++place) {
    spares_.push_back(
        Serve(absl::StrCat("spare", place), {"--listen=" + spare(place), "--election-timeout=1h"}));
    Succeeds(Member({"add", spare(place)}));
  }
  ASSERT_EQ(first.Stop().status(), absl::OkStatus());
  connect_ = spare(1);
  Succeeds(Start({"put", "key", "value"}));
}

}  // namespace
}  // namespace flit::testing
