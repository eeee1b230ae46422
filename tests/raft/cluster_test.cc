#include "flit/apps/common/later.h"
#include "flit/apps/raft/client/client.h"
#include "flit/tests/raft/sim_cluster.h"
#include "flit/tests/rpc/status_is.h"

namespace flit::testing {
namespace {

using raft::NodeId;
using std::chrono::milliseconds;
using std::chrono::seconds;
using Code = absl::StatusCode;

class Cluster : public ::testing::Test {
 protected:
  Cluster() {
    OpenOn(cluster_.network, client_host_, {}, endpoint_);
    client_.emplace(*endpoint_, cluster_.options.peers);
  }
  void TearDown() override { EXPECT_EQ(cluster_.violation, ""); }

  template <typename Start>
  absl::Status Do(Start start) {
    return apps::Block<absl::Status>(*endpoint_, start);
  }
  absl::Status Put(std::string_view key, std::string_view value) {
    return Do([&](auto done) { client_->Put(key, value, done); });
  }
  absl::Status Swap(std::optional<std::string_view> expected, std::string_view value) {
    return Do([&](auto done) { client_->CompareAndSwap("k", expected, value, done); });
  }
  std::string Get(std::string_view key) {
    const auto value = apps::Block<absl::StatusOr<std::string>>(
        *endpoint_, [&](auto done) { client_->Get(key, done); });
    return value.ok() ? *value : absl::StatusCodeToString(value.status().code());
  }
  void PutMany(int count, int keys, size_t size) {
    int finished = 0;
    for (int i = 0; i < count; ++i) {
      client_->Put(std::to_string(i % keys), std::string(size, 'v'),
                   [&](const absl::Status& status) {
                     EXPECT_EQ(status, absl::OkStatus());
                     ++finished;
                   });
    }
    ASSERT_TRUE(cluster_.RunUntil([&] { return finished == count; }, seconds(60)));
  }
  void AwaitAll() {
    ASSERT_TRUE(cluster_.RunUntil([&] { return cluster_.AllCaughtUp(); }, seconds(10)));
  }
  NodeId Follower() const { return (cluster_.leader() + 1) % 3; }
  std::string& File(NodeId id, const char* name) {
    return cluster_.members[id].files.files.at(name)->cached;
  }

  SimCluster cluster_{1, 3};
  const sim::Host client_host_ = cluster_.network.AddHost("client").value();
  std::optional<Endpoint> endpoint_;
  std::optional<raft::Client> client_;
};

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
  for (int round = 0; round < 100; ++round) {
    PutMany(200, 200, 64);
    const SimCluster::Member& leader = cluster_.members[cluster_.leader()];
    ASSERT_LT(leader.files.bytes(), 200'000);
    ASSERT_LT(leader.replica->node().log().bytes(), 120'000);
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
  const raft::Identity identity = {0, 3, "node0:1,node1:1,node2:1"};
  for (const char* const name : {"log", "snapshot"}) {
    size_t refused = 0;
    for (char& byte : File(0, name)) {
      byte ^= 1;
      const auto recovered = raft::Recover(*cluster_.members[0].files.Open(), identity);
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
  ASSERT_EQ(Put("k", "the last value"), absl::OkStatus());
  cluster_.RunFor(seconds(1));
  const NodeId id = Follower();
  cluster_.Kill(id);
  File(id, "log").resize(File(id, "log").find("last value"));
  EXPECT_THAT(raft::Replica::Open({.id = (id + 1) % 3, .peers = cluster_.options.peers},
                                  cluster_.members[id].files.Open())
                  .status(),
              Is(Code::kFailedPrecondition, "belongs to another node"));
  EXPECT_THAT(raft::Replica::Open({.id = id, .peers = {"a:1", "b:1", "c:1"}},
                                  cluster_.members[id].files.Open())
                  .status(),
              Is(Code::kFailedPrecondition, "in cluster a:1,b:1,c:1"));
  cluster_.StartAll();
  EXPECT_EQ(cluster_.torn_tails, 1);
  AwaitAll();
  EXPECT_EQ(cluster_.members[id].replica->status().keys, 1);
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
