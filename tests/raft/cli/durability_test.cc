// What an acknowledgement from real nodes is worth when they are killed, or their disks fail them.
#include <cstdlib>
#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/cli/ledger.h"
#include "flit/apps/support/later.h"
#include "flit/tests/apps/sync_faults.h"
#include "flit/tests/raft/cli/nodes_test.h"

namespace flit::testing {
namespace {

// A cluster that takes snapshots often, and a client of it.
class LoadedTest : public NodesTest {
 protected:
  void SetUp() override {
    // Enters the namespaces that some tests need, which must happen before any thread starts.
    InOwnNamespaces();
    StartCluster({"--snapshot-bytes=16KiB"});
    endpoint_.emplace(Endpoint::Create().value());
    client_.emplace(*endpoint_, cluster_->addresses(), kProgramPatience);
  }

  absl::Status Write(size_t count) { return ledger_.Write(*endpoint_, *client_, count); }
  absl::Status Audit() { return ledger_.Audit(*endpoint_, *client_); }

  raft::cli::Ledger ledger_;
  std::optional<Endpoint> endpoint_;
  std::optional<raft::Client> client_;
};

using Kills = LoadedTest;

TEST_F(Kills, OfTheLeaderAndThenOfAllLoseNothingThatWasAcknowledged) {
  for (int seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    std::mt19937_64 random(seed);
    const size_t leader = Settle();
    ASSERT_EQ(Write(1 + random() % 1000), absl::OkStatus());
    endpoint_->Poll();
    cluster_->node(leader).Kill();
    ASSERT_EQ(Write(1 + random() % 1000), absl::OkStatus());
    if (seed % 2 == 0) {  // Then the next kill may find it catching up.
      ASSERT_EQ(cluster_->Restart(leader), absl::OkStatus());
      ASSERT_EQ(Write(1 + random() % 1000), absl::OkStatus());
    }
    endpoint_->Poll();
    cluster_->KillAll();
    ASSERT_EQ(cluster_->RestartAll(), absl::OkStatus());
    ASSERT_EQ(Audit(), absl::OkStatus());
  }
  EXPECT_TRUE(std::filesystem::exists(cluster_->DirectoryOf(0) + "/snapshot"));
}

TEST_F(Kills, ThatTakeTheDirectoriesTooAreNoticedByTheAudit) {
  ASSERT_EQ(Write(1), absl::OkStatus());
  ASSERT_EQ(Audit(), absl::OkStatus());
  cluster_->KillAll();
  for (size_t id = 0; id < 3; ++id) std::filesystem::remove_all(cluster_->DirectoryOf(id));
  ASSERT_EQ(cluster_->RestartAll({"--bootstrap"}), absl::OkStatus());
  client_.emplace(*endpoint_, cluster_->addresses(), kProgramPatience);
  EXPECT_TRUE(absl::IsDataLoss(Audit()));
}

class Disk : public LoadedTest {
 protected:
  void SetUp() override {
    RequireNamespaces();
    // LeakSanitizer cannot run in a node that ends while it is traced.
    setenv("LSAN_OPTIONS", "detect_leaks=0", /*replace=*/1);
    LoadedTest::SetUp();
    unsetenv("LSAN_OPTIONS");
  }

  void StartPut() {
    outcome_.reset();
    client_->Put("key", "value", [this](const absl::Status& status) { outcome_ = status; });
  }

  absl::Status FinishPut() {
    while (!outcome_) endpoint_->RunOnce();
    return *outcome_;
  }

  void AwaitSync(apps::ChildProcess& tracer) {
    while (!outcome_ && tracer.Poll() && tracer.errors().find("fdatasync(") == std::string::npos) {
      endpoint_->RunOnce(std::chrono::milliseconds(1));
    }
  }

  // Nodes are counted from the leader.
  void ExpectNoAcknowledgementWhileHolding(size_t first, size_t second) {
    StartPut();
    ASSERT_EQ(FinishPut(), absl::OkStatus());
    const size_t leader = Settle();
    const auto hold = [&](size_t node) {
      return InjectIntoSyncs(cluster_->node((leader + node) % 3).process(), kHoldSyncs);
    };
    Process one = hold(first);
    const Process other = hold(second);
    StartPut();
    AwaitSync(*one);
    AwaitSync(*other);
    // Gives a wrong acknowledgement many chances to arrive.
    for (int i = 0; i < 20; ++i) {
      endpoint_->RunUntilDone(endpoint_->Sleep(std::chrono::milliseconds(5)));
      raft::cli::Survey::Take(*endpoint_, cluster_->addresses());
    }
    EXPECT_EQ(outcome_, std::nullopt);

    one.reset();
    EXPECT_EQ(FinishPut(), absl::OkStatus()) << "two disks of three are enough";
  }

  std::optional<absl::Status> outcome_;
};

TEST_F(Disk, LeadersSyncAloneAcknowledgesNothing) { ExpectNoAcknowledgementWhileHolding(1, 2); }

TEST_F(Disk, OneFollowersSyncAloneAcknowledgesNothing) {
  ExpectNoAcknowledgementWhileHolding(0, 1);
}

TEST_F(Disk, FailedSyncEndsTheNodeAndTheOthersGoOn) {
  const size_t leader = Settle();
  apps::ChildProcess& node = cluster_->node(leader).process();
  const Process tracer = InjectIntoSyncs(node, "error=EIO");
  ASSERT_EQ(Write(100), absl::OkStatus());
  EXPECT_THAT(
      std::string(node.Wait(kProgramPatience).message()),
      ::testing::ContainsRegex("status 1: .*node.: the disk has failed.*Input/output error"));
  EXPECT_EQ(Audit(), absl::OkStatus());
}

// Node 0 has a snapshot and a log, and has stopped.
class Files : public LoadedTest {
 protected:
  void SetUp() override {
    LoadedTest::SetUp();
    while (!std::filesystem::exists(PathOf("node0/snapshot"))) {
      ASSERT_EQ(Write(100), absl::OkStatus());
    }
    ASSERT_EQ(Audit(), absl::OkStatus());
    Settle();
    ASSERT_EQ(cluster_->node(0).Stop().status(), absl::OkStatus());
  }

  // Without the zeros that are yet to be overwritten.
  static size_t UsedPartOf(const std::string& file) { return file.find_last_not_of('\0') + 1; }

  std::map<std::string, std::string> Contents() const {
    std::map<std::string, std::string> contents;
    for (const auto& file : std::filesystem::directory_iterator(cluster_->DirectoryOf(0))) {
      contents[file.path()] = ReadFile(file.path());
    }
    return contents;
  }

  void ExpectRefused(const Words& flags, const std::string& reason) const {
    const auto before = Contents();
    Fails(StartProgram(cluster_->CommandOf(0) + Words{"--listen=127.0.0.1:0"} + flags), 1,
          "/node0: .*" + reason);
    EXPECT_TRUE(Contents() == before) << reason;
  }
};

TEST_F(Files, TornTailIsRepaired) {
  const std::string log = ReadFile(PathOf("node0/log"));
  // The log ends in an empty frame, which an unfinished write would have overwritten.
  MakeFile("node0/log", log.substr(0, UsedPartOf(log) - 12) + RandomBytes(100, /*seed=*/1));
  ASSERT_EQ(cluster_->Restart(0), absl::OkStatus());
  EXPECT_TRUE(AwaitOnStderr(cluster_->node(0).process(), "torn tail, dropping"));

  Settle();
  cluster_->node(1).Kill();  // So that nothing commits without the repaired node.
  ASSERT_EQ(Write(100), absl::OkStatus());
  EXPECT_EQ(Audit(), absl::OkStatus());
}

TEST_F(Files, LossOfTheLastWriteBeforeACleanStopIsRefusedAndLeftAlone) {
  // With this heartbeat, only the stop can have marked that write as synced.
  ASSERT_EQ(
      cluster_->Restart(0, {"--heartbeat=1h", "--election-timeout=3h", "--snapshot-bytes=1GiB"}),
      absl::OkStatus());
  Settle();
  ASSERT_EQ(apps::Block<absl::Status>(*endpoint_,
                                      [&](auto done) { client_->Put("last write", "", done); }),
            absl::OkStatus());
  Settle();
  while (ReadFile(PathOf("node0/log")).find("last write") == std::string::npos) Settle();
  ASSERT_EQ(cluster_->node(0).Stop().status(), absl::OkStatus());
  const std::string log = ReadFile(PathOf("node0/log"));
  MakeFile("node0/log", log.substr(0, log.find("last write")));
  ExpectRefused({}, "had been synced up to byte");
}

TEST_F(Files, FlippedByteIsRefusedAndLeftAlone) {
  for (const std::string name : {"log", "snapshot"}) {
    const std::string whole = ReadFile(PathOf("node0/" + name));
    std::string damaged = whole;
    damaged[UsedPartOf(whole) / 2] ^= 1;
    MakeFile("node0/" + name, damaged);
    ExpectRefused({}, name + ".* is damaged");
    MakeFile("node0/" + name, whole);
  }
  EXPECT_EQ(cluster_->Restart(0), absl::OkStatus());
}

TEST_F(Files, AnotherNodesDirectoryIsRefusedAndLeftAlone) {
  ExpectRefused({"--id=1"}, "belongs to another node");
  ExpectRefused({"--cluster=other"}, "belongs to another node");
}

TEST_F(Files, DirectoryInUseIsRefusedAndLeftAlone) {
  // The node must not write either. It has no peer, and too slow a heartbeat to mark its log.
  cluster_->KillAll();
  ASSERT_EQ(cluster_->Restart(0, {"--heartbeat=1h", "--election-timeout=3h"}), absl::OkStatus());
  ExpectRefused({}, "already being served");
  EXPECT_EQ(cluster_->node(0).CheckAlive(), absl::OkStatus());
}

using OldCluster = NodesTest;

// Release 0.1 wrote these directories. Node 2 was killed before the second write.
TEST_F(OldCluster, KeepsItsDataAndGetsAnIdentity) {
  OutputOf({"tar", "-xzf", "tests/raft/cli/cluster-0.1.tar.gz", "--no-same-owner", "-C",
            directory_.path()});
  StartCluster({"--cluster=old"});
  EXPECT_EQ(Succeeds(Start({"get", "first"})), "on three\n");
  EXPECT_EQ(Succeeds(Start({"get", "second"})), "on two\n");
  Endpoint endpoint = Endpoint::Create().value();
  const auto share_an_identity = [](const raft::cli::Survey& survey) {
    const raft::ClusterId leaders = survey.nodes[*survey.leader].status->cluster;
    return leaders.settled && std::ranges::all_of(survey.nodes, [&](const auto& node) {
             return node.status.ok() && node.status->cluster == leaders;
           });
  };
  EXPECT_EQ(
      raft::cli::Survey::Await(endpoint, cluster_->addresses(), kProgramPatience, share_an_identity)
          .status(),
      absl::OkStatus());
}

}  // namespace
}  // namespace flit::testing
