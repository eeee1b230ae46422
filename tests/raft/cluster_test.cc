// A simulated cluster through elections, crashes, snapshots and retries.

#include "flit/tests/raft/cluster_test.h"

#include "flit/tests/rpc/status_is.h"

namespace flit::testing {
namespace {

using raft::NodeId;
using std::chrono::milliseconds;
using std::chrono::seconds;
using ::testing::Contains;
using Code = absl::StatusCode;

TEST_F(Cluster, ServesEachOperationThroughAnyOneNode) {
  cluster_.StartAll();
  AwaitAll();
  client_.emplace(*endpoint_, std::vector{cluster_.options.peers[Follower()]});
  EXPECT_EQ(Get("k"), "NOT_FOUND");
  EXPECT_THAT(Swap("", "x"), Is(Code::kFailedPrecondition, "absent"));
  EXPECT_EQ(Swap(std::nullopt, ""), absl::OkStatus());
  EXPECT_THAT(Swap(std::nullopt, "x"), Is(Code::kFailedPrecondition, "another value"));
  EXPECT_EQ(Swap("", "one"), absl::OkStatus());
  EXPECT_EQ(Get("k"), "one");
  EXPECT_EQ(Do([&](auto done) { client_->Delete("k", done); }), absl::OkStatus());
  EXPECT_THAT(Do([&](auto done) { client_->Delete("k", done); }), Is(Code::kNotFound, ""));

  const std::string key(raft::kMaxKeyBytes, 0);
  const std::string value(raft::kMaxValueBytes, 'v');
  EXPECT_EQ(Put(key, value), absl::OkStatus());
  EXPECT_TRUE(Get(key) == value);
  EXPECT_THAT(Put(key + "x", ""), Is(Code::kInvalidArgument, "4096"));
  EXPECT_THAT(Put("", value + "x"), Is(Code::kInvalidArgument, "1048576"));
}

TEST_F(Cluster, WritesResumeWithinASecondOfLosingTheLeader) {
  cluster_.StartAll();
  for (int round = 0; round < 200; ++round) {
    ASSERT_EQ(Put("k", "before"), absl::OkStatus());
    cluster_.RunFor(cluster_.dice.Time(milliseconds(50)));
    cluster_.CutPower(cluster_.leader());
    const Instant start = cluster_.network.Now();
    ASSERT_EQ(Swap("before", "after"), absl::OkStatus());
    ASSERT_LT(cluster_.network.Now() - start, seconds(1)) << "round " << round;
    cluster_.StartAll();
    AwaitAll();
  }
}

TEST_F(Cluster, AWriteWhoseAnswerWasLostAppliesOnce) {
  cluster_.StartAll();
  ASSERT_EQ(Put("k", "one"), absl::OkStatus());
  const NodeId leader = cluster_.leader();
  cluster_.network.Block(cluster_.members[leader].host, client_host_);
  std::optional<absl::Status> swapped;
  client_->CompareAndSwap("k", "one", "two", [&](const absl::Status& status) { swapped = status; });
  const raft::Index before = cluster_.members[leader].replica->status().applied;
  ASSERT_TRUE(cluster_.RunUntil(
      [&] { return cluster_.members[leader].replica->status().applied > before; }, seconds(1)));
  cluster_.Kill(leader);
  ASSERT_TRUE(cluster_.RunUntil([&] { return swapped.has_value(); }, seconds(5)));
  EXPECT_EQ(*swapped, absl::OkStatus());
}

TEST_F(Cluster, WithoutAQuorumAnErrorSaysWhetherTheWriteMayApply) {
  cluster_.StartAll();
  ASSERT_EQ(Put("k", "one"), absl::OkStatus());
  const NodeId leader = cluster_.leader();
  AwaitAll();
  for (const NodeId step : {1, 2}) cluster_.Kill((leader + step) % 3);
  EXPECT_THAT(Put("k", "two"), Is(Code::kDeadlineExceeded, "may yet be applied"));
  EXPECT_THAT(Put("k", "three"), Is(Code::kUnavailable, "pre-candidate"));
  EXPECT_EQ(Get("k"), "UNAVAILABLE");
}

TEST_F(Cluster, DiskAndLogStayBoundedAndALateFollowerGetsASnapshot) {
  cluster_.options.snapshot_bytes = cluster_.options.kept_bytes = 50'000;
  cluster_.options.batch_bytes = 4000;
  cluster_.StartAll();
  AwaitAll();
  const NodeId late = Follower();
  cluster_.CutPower(late);
  cluster_.RunFor(seconds(1));  // Until then it might only be slow, and entries are kept for it.
  for (int round = 0; round < 100; ++round) {
    PutMany(200, 200, 64);
    const SimCluster::Member& leader = cluster_.members[cluster_.leader()];
    ASSERT_LT(leader.files.bytes(), 200'000);
    ASSERT_LT(leader.replica->node().log().bytes(), 120'000);
    // The bounds include what is written during a snapshot, which one slow job would leave to luck.
    cluster_.RunFor(cluster_.slowest_job);
  }
  cluster_.StartAll();
  PutMany(1000, 200, 64);
  AwaitAll();
  EXPECT_GE(cluster_.members[late].replica->status().snapshots_installed, 1);
  cluster_.RunFor(seconds(1));
  cluster_.CutPower(late);
  cluster_.StartAll();
  EXPECT_EQ(cluster_.members[late].replica->status().keys, 200);
}

TEST_F(Cluster, AFollowerThatLostItsMemoryCatchesUp) {
  cluster_.in_memory = true;
  cluster_.StartAll();
  PutMany(100, 100, 8);
  AwaitAll();
  const NodeId follower = Follower();
  cluster_.Kill(follower);
  cluster_.StartAll();
  AwaitAll();
  EXPECT_EQ(cluster_.members[follower].replica->status().keys, 100);
}

TEST_F(Cluster, ANodeWhoseDiskFailsStopsAndAcknowledgesNothing) {
  std::vector<absl::Status> failures;
  cluster_.options.on_failure = [&](const absl::Status& status) { failures.push_back(status); };
  cluster_.StartAll();
  ASSERT_EQ(Put("k", "one"), absl::OkStatus());
  AwaitAll();
  const NodeId first = cluster_.leader();
  cluster_.members[first].files.steps_left = 0;
  EXPECT_EQ(Put("k", "two"), absl::OkStatus());
  cluster_.members[(first + 1) % 3].files.steps_left = 1;
  EXPECT_FALSE(Put("k", "three").ok());
  ASSERT_EQ(failures.size(), 2);
  EXPECT_THAT(failures[0], Is(Code::kResourceExhausted, "no space"));
}

TEST_F(Cluster, EveryDamagedByteIsRefusedUntouchedOrHarmless) {
  cluster_.options.snapshot_bytes = cluster_.options.batch_bytes = 300;
  cluster_.StartAll();
  for (int i = 0; i < 12; ++i) ASSERT_EQ(Put(std::to_string(i), "value"), absl::OkStatus());
  cluster_.RunFor(seconds(1));
  const raft::Position last = cluster_.members[0].replica->node().log().last();
  cluster_.Kill(0);
  for (const char* const name : {"log", "snapshot"}) {
    size_t refused = 0;
    for (char& byte : File(0, name)) {
      byte ^= 1;
      const auto recovered = raft::Recover(*cluster_.members[0].files.Open());
      if (recovered.ok()) {
        ASSERT_EQ(recovered->log.last(), last) << name;
      } else {
        const std::string before = File(0, "log") + File(0, "snapshot");
        ASSERT_THAT(cluster_.Start(0), Is(Code::kDataLoss, name));
        ASSERT_TRUE(File(0, "log") + File(0, "snapshot") == before);
        ++refused;
      }
      byte ^= 1;
    }
    EXPECT_GT(refused, 80) << name;
  }
  for (const char* const name : {"log", "snapshot"}) {
    auto removed = cluster_.members[0].files.files.extract(name);
    EXPECT_THAT(cluster_.Start(0), Is(Code::kDataLoss, "missing"));
    cluster_.members[0].files.files.insert(std::move(removed));
  }
  EXPECT_EQ(cluster_.Start(0), absl::OkStatus());
}

TEST_F(Cluster, ATornTailIsRepairedAndAnotherNodesDirectoryRefused) {
  cluster_.StartAll();
  cluster_.RunFor(seconds(1));
  ASSERT_EQ(Put("k", "value"), absl::OkStatus());
  cluster_.RunFor(seconds(1));
  const NodeId id = Follower();
  cluster_.Kill(id);
  // An unfinished write has overwritten the empty frame, which follows the last command.
  std::string& log = File(id, "log");
  log.replace(log.find("value") + std::string_view("value").size() + 4, 100, 100, 'x');
  EXPECT_THAT(raft::Replica::Open({.id = (id + 1) % 3, .peers = cluster_.options.peers},
                                  cluster_.members[id].files.Open())
                  .status(),
              Is(Code::kFailedPrecondition, "belongs to another node"));
  EXPECT_THAT(raft::Replica::Open({.id = id, .peers = {"a:1", "b:1", "c:1"}},
                                  cluster_.members[id].files.Open())
                  .status(),
              Is(Code::kFailedPrecondition, "in cluster a:1,b:1,c:1"));
  cluster_.StartAll();
  EXPECT_THAT(cluster_.events, Contains("repaired the log's torn tail, dropping 100 bytes"));
  AwaitAll();
  EXPECT_EQ(cluster_.members[id].replica->status().keys, 1);
}

TEST_F(Cluster, LosingTheEndOfASyncedLogIsRefusedUntouched) {
  cluster_.StartAll();
  for (int i = 0; i < 20; ++i) ASSERT_EQ(Put("k", "value" + std::to_string(i)), absl::OkStatus());
  cluster_.RunFor(milliseconds(200));
  cluster_.Kill(0);
  const std::string whole = File(0, "log");
  for (const char* const from : {"value3", "value19"}) {
    const std::string start = whole.substr(0, whole.find(from));
    for (const std::string& rest : {std::string(), std::string(whole.size() - start.size(), 0),
                                    std::string(whole.size() - start.size(), 'x')}) {
      File(0, "log") = start + rest;
      ASSERT_THAT(cluster_.Start(0), Is(Code::kDataLoss, "had been synced up to byte")) << from;
      EXPECT_TRUE(File(0, "log") == start + rest);
    }
  }
  File(0, "log") = whole;
  EXPECT_EQ(cluster_.Start(0), absl::OkStatus());
}

TEST_F(Cluster, ACommitCostsOneSyncAndAnIdleNodeWritesNothing) {
  cluster_.StartAll();
  ASSERT_EQ(Put("k", "v"), absl::OkStatus());
  cluster_.RunFor(seconds(1));
  const SimFiles& files = cluster_.members[cluster_.leader()].files;
  const uint64_t syncs = files.syncs;
  for (int i = 0; i < 10; ++i) {
    ASSERT_EQ(Put("k", "v"), absl::OkStatus());
    cluster_.RunFor(milliseconds(200));
  }
  EXPECT_EQ(files.syncs, syncs + 10);
  const uint64_t steps_left = files.steps_left;
  cluster_.RunFor(seconds(1));
  EXPECT_EQ(files.steps_left, steps_left);
}

TEST_F(Cluster, ADirectoryIsClaimedOnlyOnceItsNodeHasATerm) {
  const auto open_mistaken = [&] {
    return raft::Replica::Open({.id = 1, .peers = {"a:1", "b:1"}}, cluster_.members[0].files.Open())
        .status();
  };
  ASSERT_EQ(open_mistaken(), absl::OkStatus());
  ASSERT_EQ(cluster_.Start(0), absl::OkStatus());
  cluster_.StartAll();
  AwaitAll();
  cluster_.RunFor(seconds(1));
  cluster_.Kill(0);
  EXPECT_THAT(open_mistaken(), Is(Code::kFailedPrecondition, "belongs to another node"));
}

// There is room for one session, and another client to take it.
class Expiry : public Cluster {
 protected:
  void SetUp() override {
    cluster_.options.most_sessions = 1;
    cluster_.StartAll();
    OpenOn(cluster_.network, other_host_, {}, other_endpoint_);
    ASSERT_EQ(Put("k", "one"), absl::OkStatus());
  }

  absl::Status TakeTheSession() {
    raft::Client other(*other_endpoint_, cluster_.options.peers);
    return apps::Block<absl::Status>(*other_endpoint_,
                                     [&](auto done) { other.Put("other", "", done); });
  }

  const sim::Host other_host_ = cluster_.network.AddHost("other").value();
  std::optional<Endpoint> other_endpoint_;
};

TEST_F(Expiry, AWriteThatCannotHaveAppliedIsSentAgainInANewSession) {
  ASSERT_EQ(TakeTheSession(), absl::OkStatus());
  EXPECT_EQ(Swap("one", "two"), absl::OkStatus());
  EXPECT_EQ(Get("k"), "two");
  EXPECT_EQ(cluster_.members[cluster_.leader()].replica->status().sessions, 1);
}

TEST_F(Expiry, AWriteThatMayHaveAppliedFailsAndIsNotRepeated) {
  const NodeId leader = cluster_.leader();
  cluster_.network.Block(cluster_.members[leader].host, client_host_);
  std::optional<absl::Status> swapped;
  client_->CompareAndSwap("k", "one", "two", [&](const absl::Status& status) { swapped = status; });
  const raft::Index before = cluster_.members[leader].replica->status().applied;
  ASSERT_TRUE(cluster_.RunUntil(
      [&] { return cluster_.members[leader].replica->status().applied > before; }, seconds(1)));
  ASSERT_EQ(TakeTheSession(), absl::OkStatus());
  cluster_.Kill(leader);
  ASSERT_TRUE(cluster_.RunUntil([&] { return swapped.has_value(); }, seconds(5)));
  EXPECT_THAT(*swapped, Is(Code::kDeadlineExceeded, "the session expired"));
  EXPECT_EQ(Swap("two", "three"), absl::OkStatus());
}

TEST_F(Cluster, NodesOfAnotherClusterAreNotHeeded) {
  for (const NodeId id : {0, 1, 2}) {
    cluster_.options.cluster = std::to_string(id);
    ASSERT_EQ(cluster_.Start(id), absl::OkStatus());
  }
  cluster_.RunFor(seconds(5));
  EXPECT_TRUE(cluster_.leaders.empty());
}

}  // namespace
}  // namespace flit::testing
