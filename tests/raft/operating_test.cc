// Changes of members, listings and watches, in virtual time.
#include "flit/tests/raft/cluster_test.h"
#include "flit/tests/rpc/status_is.h"

namespace flit::testing {
namespace {

using raft::NodeId;
using std::chrono::seconds;

class Operating : public Cluster {
 protected:
  void Begin() {
    cluster_.StartAll();
    ASSERT_EQ(Put("k", "v"), absl::OkStatus());
    AwaitAll();
    cluster_.options.bootstrap = false;
  }
  absl::Status Add(NodeId host) {
    return Do([&](auto done) {
      client_->AddMember(cluster_.members[host].address,
                         [done](const absl::StatusOr<NodeId>& id) { done(id.status()); });
    });
  }
  absl::Status Remove(NodeId id) {
    return Do([&](auto done) { client_->RemoveMember(id, done); });
  }
  NodeId Grow() {
    const NodeId host = cluster_.AddSpare();
    EXPECT_EQ(cluster_.Start(host), absl::OkStatus());
    EXPECT_EQ(Add(host), absl::OkStatus());
    AwaitAll();
    return host;
  }
  // Afterwards `changes_` counts what it is told, and `end_` is its status.
  void Watch(raft::Client& client, std::string_view prefix) {
    bool has_started = false;
    client.Watch(prefix, {},
                 {.on_start = [&](raft::Index) { has_started = true; },
                  .on_change =
                      [this](const raft::Change&) {
                        ++changes_;
                        return absl::OkStatus();
                      },
                  .done = [end = end_](const absl::Status& status) { *end = status; }});
    ASSERT_TRUE(cluster_.RunUntil([&] { return has_started; }, seconds(5)));
  }

  size_t changes_ = 0;
  const std::shared_ptr<absl::Status> end_ = std::make_shared<absl::Status>();
};

// A second client, on a host that can be paused.
struct OtherClient {
  explicit OtherClient(SimCluster& cluster, const std::string& name = "other")
      : host(cluster.network.AddHost(name).value()) {
    OpenOn(cluster.network, host, {}, endpoint);
    client.emplace(*endpoint, cluster.options.peers);
  }

  const sim::Host host;
  std::optional<Endpoint> endpoint;
  std::optional<raft::Client> client;
};

TEST_F(Operating, AnIdleClientFollowsTheClusterToOtherNodes) {
  Begin();
  OtherClient idle(cluster_);
  const auto put = [&] {
    return apps::Block<absl::Status>(*idle.endpoint,
                                     [&](auto done) { idle.client->Put("i", "", done); });
  };
  ASSERT_EQ(put(), absl::OkStatus());
  for (NodeId id = 0; id < 3; ++id) {
    Grow();
    ASSERT_EQ(Remove(id), absl::OkStatus());
    AwaitAll();
    cluster_.Kill(id);
    cluster_.RunFor(seconds(1));
  }
  EXPECT_EQ(put(), absl::OkStatus());
}

// A client of release 0.1 reads no roster, and follows only this hint.
TEST_F(Operating, ARemovedNodeNamesTheLeaderOfTheDay) {
  Begin();
  const NodeId removed = Follower();
  Grow();
  ASSERT_EQ(Remove(removed), absl::OkStatus());
  const auto names_the_leader = [&] {
    return cluster_.leader() != raft::kNobody &&
           cluster_.members[removed].replica->status().leader ==
               cluster_.members[cluster_.leader()].address;
  };
  cluster_.RunFor(seconds(2));
  EXPECT_TRUE(names_the_leader());
  cluster_.Kill(cluster_.leader());
  EXPECT_TRUE(cluster_.RunUntil(names_the_leader, seconds(5)));
}

TEST_F(Operating, ARemovalThatWouldLeaveNoQuorumIsRefusedAndThatOfADeadNodeIsNot) {
  Begin();
  const NodeId dead = Follower();
  cluster_.Kill(dead);
  cluster_.RunFor(seconds(1));
  EXPECT_THAT(Remove(cluster_.leader()),
              Is(absl::StatusCode::kInvalidArgument, "no majority would be up"));
  EXPECT_EQ(Remove(dead), absl::OkStatus());
  AwaitAll();
  EXPECT_EQ(cluster_.roster.voters(), 2);
}

TEST_F(Operating, ARemovalJustAfterADeathWaitsForAQuorum) {
  Begin();
  const NodeId leader = cluster_.leader();
  cluster_.Kill((leader + 1) % 3);
  ASSERT_EQ(Remove((leader + 2) % 3), absl::OkStatus());
  cluster_.RunFor(seconds(2));
  EXPECT_EQ(Put("k", "new"), absl::OkStatus());
  cluster_.StartAll();
  AwaitAll();
  EXPECT_EQ(cluster_.roster.voters(), 2);
}

TEST_F(Operating, AFounderThatHasLostItsFlagsTooIsCalledOnceItIsAdded) {
  Begin();
  const NodeId id = Follower();
  cluster_.Wipe(id);
  cluster_.members[id].is_founder = false;
  cluster_.StartAll();
  ASSERT_EQ(Add(id), absl::OkStatus());
  AwaitAll();
  EXPECT_EQ(cluster_.members[id].replica->status().id, id);
}

TEST_F(Operating, AWatchOfQuietKeysMovesToNodesThatJoinedBySnapshot) {
  cluster_.options.kept_bytes = 1000;
  Begin();
  Watch(*client_, "quiet");
  PutMany(100, 1, 100);
  for (NodeId id = 0; id < 3; ++id) {
    Grow();
    ASSERT_EQ(Remove(id), absl::OkStatus());
    AwaitAll();
  }
  ASSERT_EQ(Put("quiet", ""), absl::OkStatus());
  EXPECT_TRUE(cluster_.RunUntil([&] { return changes_ == 1; }, seconds(5))) << *end_;
}

TEST_F(Operating, NodesThatNeverComeCostNoQuorumAndCountTowardsTheLimit) {
  Begin();
  for (NodeId count = 3; count < raft::kMostNodes; ++count)
    ASSERT_EQ(Add(cluster_.AddSpare()), absl::OkStatus());
  EXPECT_THAT(Add(cluster_.AddSpare()), Is(absl::StatusCode::kInvalidArgument, "at most 9"));
  cluster_.Kill(cluster_.leader());
  EXPECT_EQ(Put("k", "new"), absl::OkStatus());
}

TEST_F(Operating, IdsGoPastOneByte) {
  Begin();
  const NodeId absent = cluster_.AddSpare();
  while (cluster_.roster.next_id < 256) {
    ASSERT_EQ(Add(absent), absl::OkStatus());
    ASSERT_EQ(Remove(cluster_.roster.next_id - 1), absl::OkStatus());
  }
  const NodeId host = Grow();
  EXPECT_EQ(cluster_.members[host].replica->status().id, 256);
  EXPECT_TRUE(cluster_.roster.Votes(256));
}

TEST_F(Operating, ANodeThatIsLeftAloneTellsDamageFromATear) {
  Begin();
  for (const NodeId id : {1, 2}) {
    ASSERT_EQ(Remove(id), absl::OkStatus());
    AwaitAll();
  }
  ASSERT_EQ(Put("k", "new"), absl::OkStatus());
  cluster_.CutPower(0);
  File(0, "log").resize(File(0, "log").rfind("new"));
  EXPECT_THAT(cluster_.Start(0), Is(absl::StatusCode::kDataLoss, "damaged"));
}

TEST_F(Operating, AWatchOfQuietKeysOutlivesTheLogAndTheLeader) {
  cluster_.options.kept_bytes = 100'000;
  Begin();
  Watch(*client_, "quiet");
  PutMany(3000, 10, 100);
  cluster_.Kill(cluster_.leader());
  ASSERT_EQ(Put("quiet", ""), absl::OkStatus());
  EXPECT_TRUE(cluster_.RunUntil([&] { return changes_ == 1; }, seconds(5))) << *end_;
}

TEST_F(Operating, AWatchThatStopsReadingDelaysNoWriteAndIsToldThatItFellBehind) {
  cluster_.options.kept_bytes = cluster_.options.catch_up_bytes = 1 << 20;
  cluster_.options.uncommitted_bytes = 1 << 20;
  Begin();
  OtherClient slow(cluster_);
  Watch(*slow.client, "");
  slow.host.Pause(seconds(20));
  PutMany(200, 1, 100'000);
  EXPECT_EQ(changes_, 0);
  EXPECT_LT(cluster_.members[cluster_.leader()].replica->node().log().bytes(), 4 << 20);
  ASSERT_TRUE(cluster_.RunUntil([&] { return !end_->ok(); }, seconds(30)));
  EXPECT_THAT(*end_, Is(absl::StatusCode::kOutOfRange, "list the keys again"));
}

TEST_F(Operating, AWatchKeepsUpWithWritesThatAreLargerThanTheKeptLog) {
  cluster_.options.kept_bytes = 1000;
  Begin();
  Watch(*client_, "");
  PutMany(100, 1, 100'000);
  EXPECT_TRUE(cluster_.RunUntil([&] { return changes_ == 100; }, seconds(5))) << *end_;
}

TEST_F(Operating, AScanShowsOneMomentAndStartsOverIfItsNodeDies) {
  cluster_.options.batch_bytes = 10'000;
  Begin();
  PutMany(2000, 2000, 1000);
  for (const bool kills : {false, true}) {
    OtherClient reader(cluster_, kills ? "second" : "first");
    size_t starts = 0, bytes = 0;
    std::optional<absl::Status> end;
    reader.client->Scan(
        "", /*with_values=*/true,
        [&](raft::Index) {
          if (++starts == 1) reader.host.Pause(seconds(2));
          bytes = 0;
          return absl::OkStatus();
        },
        [&](std::string_view piece) {
          raft::ForEachPair(piece, [&](auto /*key*/, auto value) { bytes += value.size(); });
          return absl::OkStatus();
        },
        [&](const absl::Status& status) { end = status; });
    ASSERT_TRUE(cluster_.RunUntil([&] { return starts == 1; }, seconds(5)));
    kills ? cluster_.Kill(cluster_.leader()) : PutMany(2000, 2000, 900);
    ASSERT_TRUE(cluster_.RunUntil([&] { return end.has_value(); }, seconds(30)));
    EXPECT_EQ(end, absl::OkStatus());
    EXPECT_EQ(starts, kills ? 2 : 1);
    EXPECT_EQ(bytes, 1 + 2000 * (kills ? 900 : 1000));
  }
}

// A cluster has grown from node 0 to three nodes, and node 0 comes back with what it had at first.
class Grown : public Operating, public ::testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    cluster_.options.peers.resize(1);
    cluster_.members[1].is_founder = cluster_.members[2].is_founder = false;
    Begin();
    const std::string old_log = File(0, "log");
    for (const NodeId host : {1, 2}) ASSERT_EQ(Add(host), absl::OkStatus());
    ASSERT_EQ(Put("k", "new"), absl::OkStatus());
    AwaitAll();
    cluster_.Kill(0);
    ASSERT_EQ(Get("k"), "new");
    // By then the leader seldom tries to reach it.
    cluster_.RunFor(seconds(10) + GetParam() * std::chrono::milliseconds(100));
    cluster_.members[0].files.files.at("log")->durable = File(0, "log") = old_log;
  }
};

TEST_P(Grown, ACopyCatchesUpInsteadOfLeading) {
  ++cluster_.members[0].files.fingerprint;
  cluster_.StartAll();
  AwaitAll();
  EXPECT_EQ(cluster_.members[0].replica->node().roster().voters(), 3);
}

TEST_P(Grown, SoDoesAnEmptyNodeThatStillHasBootstrap) {
  cluster_.Wipe(0);
  cluster_.options.bootstrap = true;
  cluster_.StartAll();
  AwaitAll();
  EXPECT_EQ(cluster_.members[0].replica->status().cluster,
            cluster_.members[1].replica->status().cluster);
}

TEST_P(Grown, OneThatHasGoneOnAloneStopsWhenTheLeaderReachesIt) {
  absl::Status failure;
  cluster_.options.on_failure = [&](const absl::Status& status) { failure = status; };
  cluster_.StartAll();
  ASSERT_TRUE(cluster_.RunUntil([&] { return !failure.ok(); }, seconds(5)));
  EXPECT_THAT(failure, Is(absl::StatusCode::kDataLoss, "empty directory"));
  cluster_.violation.clear();  // It has committed an entry of its own.
  cluster_.CutPower(0);
  EXPECT_EQ(Get("k"), "new");
  EXPECT_THAT(cluster_.Start(0), Is(absl::StatusCode::kDataLoss, "empty directory"));
}

TEST_P(Grown, ItStopsEvenIfItsTermHasPassedTheLeaders) {
  bool has_failed = false;
  cluster_.options.on_failure = [&](const absl::Status&) { has_failed = true; };
  cluster_.Isolate(0);
  for (int restarts = 0; restarts < 5; ++restarts) {
    cluster_.Kill(0);
    cluster_.StartAll();
    cluster_.RunFor(seconds(1));
  }
  ASSERT_EQ(cluster_.leader(), 0);
  cluster_.network.Heal();
  EXPECT_TRUE(cluster_.RunUntil([&] { return has_failed; }, seconds(5)));
  cluster_.violation.clear();
}

INSTANTIATE_TEST_SUITE_P(AtSeveralMoments, Grown, ::testing::Range(0, 4));

}  // namespace
}  // namespace flit::testing
