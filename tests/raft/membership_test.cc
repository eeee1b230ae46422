// Nodes that have lost their data, or that belong to another cluster, never cause a wrong answer.
#include "flit/apps/disk/crc32c.h"
#include "flit/tests/raft/cluster_test.h"
#include "flit/tests/rpc/status_is.h"

namespace flit::testing {
namespace {

using raft::NodeId;
using std::chrono::seconds;
using ::testing::Contains;
using ::testing::HasSubstr;

class Membership : public Cluster {
 protected:
  raft::NodeStatus StatusOf(NodeId id) const { return cluster_.members[id].replica->status(); }

  void Start(NodeId id) { ASSERT_EQ(cluster_.Start(id), absl::OkStatus()); }

  void Found(const std::string& value = "old") {
    cluster_.StartAll();
    ASSERT_EQ(Put("k", value), absl::OkStatus());
    AwaitAll();
    cluster_.RunFor(seconds(1));
  }

  // Afterwards all are down. Nodes 0 and 1 have acknowledged "new", and node 2 has only "old".
  void WriteWithoutNode2() {
    Found();
    cluster_.Kill(2);
    ASSERT_EQ(Put("k", "new"), absl::OkStatus());
    for (const NodeId id : {0, 1}) cluster_.Kill(id);
  }

  void ExpectNoLeader() {
    EXPECT_FALSE(cluster_.RunUntil([&] { return cluster_.leader() != raft::kNobody; }, seconds(5)));
  }

  void ExpectNode1WaitsForNode0() {
    Start(1);
    Start(2);
    ExpectNoLeader();
    EXPECT_STREQ(RoleOf(StatusOf(1)), "catching-up");
    Start(0);
    EXPECT_EQ(Get("k"), "new");
    AwaitAll();
    cluster_.Kill(0);
    EXPECT_EQ(Get("k"), "new");
  }

  void ReplaceCluster() {
    for (const NodeId id : {0, 1, 2}) cluster_.Wipe(id);
    cluster_.ForgetHistory();
  }
};

TEST_F(Membership, AWipedNodeDoesNotVoteEvenWithBootstrap) {
  WriteWithoutNode2();
  cluster_.Wipe(1);
  ExpectNode1WaitsForNode0();
}

TEST_F(Membership, NorDoesOneThatHasLostTheEndOfItsLogEvenAfterARestart) {
  WriteWithoutNode2();
  File(1, "log").resize(File(1, "log").rfind("new"));
  cluster_.members[1].files.files.at("log")->durable = File(1, "log");
  Start(1);
  cluster_.CutPower(1);
  ExpectNode1WaitsForNode0();
}

TEST_F(Membership, ANodeThatCrashesWhileCatchingUpStillDoesNotVote) {
  cluster_.options.batch_bytes = 100;
  Found();
  PutMany(200, 200, 100);
  const NodeId id = Follower();
  cluster_.Wipe(id);
  cluster_.members[id].files.delay = std::chrono::milliseconds(20);
  Start(id);
  ASSERT_TRUE(cluster_.RunUntil([&] { return StatusOf(id).last_index > 100; }, seconds(5)));
  cluster_.Kill(cluster_.leader());
  cluster_.CutPower(id);
  Start(id);
  EXPECT_GT(StatusOf(id).last_index, 0);
  ExpectNoLeader();
  cluster_.StartAll();
  AwaitAll();
}

TEST_F(Membership, ALeaderThatHasBeenReplacedCannotCatchUpAWipedNode) {
  Found();
  const NodeId stale = cluster_.leader();
  const NodeId wiped = (stale + 1) % 3;
  const NodeId other = (stale + 2) % 3;
  cluster_.Isolate(stale);
  cluster_.members[stale].host.Pause(seconds(3));
  ASSERT_EQ(Put("k", "new"), absl::OkStatus());
  cluster_.Kill(other);
  cluster_.Wipe(wiped);
  Start(wiped);
  cluster_.network.Heal();
  ASSERT_EQ(StatusOf(stale).role, raft::Role::kLeader);
  EXPECT_EQ(Get("k"), "UNAVAILABLE");
  EXPECT_EQ(StatusOf(wiped).last_index, 0);
  Start(other);
  EXPECT_EQ(Get("k"), "new");
}

TEST_F(Membership, ALeaderCommitsNothingWithOnlyAWipedNode) {
  Found();
  const NodeId leader = cluster_.leader();
  cluster_.Kill((leader + 1) % 3);
  cluster_.Wipe((leader + 2) % 3);
  Start((leader + 2) % 3);
  EXPECT_FALSE(Put("k", "new").ok());
  EXPECT_EQ(cluster_.leader(), raft::kNobody);
}

TEST_F(Membership, ANodeThatIsRestoredFromABackupIsFoundOut) {
  Found();
  const NodeId id = Follower();
  const std::string backup = File(id, "log");
  ASSERT_EQ(Put("k", "new"), absl::OkStatus());
  cluster_.RunFor(seconds(1));
  cluster_.Kill(id);
  cluster_.members[id].files.files.at("log")->durable = File(id, "log") = backup;
  Start(id);
  EXPECT_TRUE(cluster_.RunUntil([&] { return StatusOf(id).catching_up; }, seconds(1)));
  AwaitAll();
}

TEST_F(Membership, ACopyOfAnOldLogDoesNotVoteThoughNoLeaderRemembersIt) {
  Found();
  const std::string backup = File(1, "log");
  WriteWithoutNode2();
  cluster_.members[1].files.files.at("log")->durable = File(1, "log") = backup;
  ++cluster_.members[1].files.fingerprint;
  Start(1);
  cluster_.CutPower(1);
  ExpectNode1WaitsForNode0();
}

TEST_F(Membership, AClusterThatIsCopiedWholeGoesOnByItself) {
  WriteWithoutNode2();
  for (SimCluster::Member& member : cluster_.members) ++member.files.fingerprint;
  cluster_.StartAll();
  EXPECT_EQ(Get("k"), "new");
}

TEST_F(Membership, AnEmptyStandInForADeadNodeEndsTheWaitAfterATear) {
  WriteWithoutNode2();
  File(1, "log").resize(File(1, "log").rfind("new"));
  cluster_.members[1].files.files.at("log")->durable = File(1, "log");
  Start(0);
  Start(1);
  ExpectNoLeader();
  EXPECT_THAT(cluster_.events, Contains(HasSubstr("gone for good")));
  cluster_.Wipe(2);
  Start(2);
  EXPECT_EQ(Get("k"), "new");
}

TEST_F(Membership, ANewClusterNeedsBootstrapAndEveryNode) {
  cluster_.options.bootstrap = false;
  cluster_.StartAll();
  ExpectNoLeader();
  EXPECT_THAT(cluster_.events, Contains(HasSubstr("every node is empty")));
  for (const NodeId id : {0, 2}) cluster_.Kill(id);
  cluster_.options.bootstrap = true;
  Start(0);
  ExpectNoLeader();
  Start(2);
  EXPECT_EQ(Put("k", "v"), absl::OkStatus());
}

TEST_F(Membership, AClusterOutlivesAPowerCutJustAfterItsFirstElection) {
  cluster_.StartAll();
  ASSERT_TRUE(cluster_.RunUntil([&] { return cluster_.leader() != raft::kNobody; }, seconds(5)));
  for (const NodeId id : {0, 1, 2}) cluster_.CutPower(id);
  cluster_.options.bootstrap = false;
  cluster_.StartAll();
  EXPECT_EQ(Put("k", "v"), absl::OkStatus());
}

TEST_F(Membership, APowerCutBetweenWritesLeavesNoDoubt) {
  WriteWithoutNode2();
  for (const NodeId id : {1, 2}) {
    File(id, "log") = cluster_.members[id].files.files.at("log")->durable;
    Start(id);
  }
  EXPECT_EQ(Get("k"), "new");
}

TEST_F(Membership, WithMostNodesWipedOnlyTheOperatorCanAcceptTheLoss) {
  WriteWithoutNode2();
  for (const NodeId id : {0, 1}) {
    cluster_.Wipe(id);
    Start(id);
  }
  ExpectNoLeader();
  Start(2);
  ExpectNoLeader();
  EXPECT_THAT(cluster_.events, Contains(HasSubstr("--accept-loss")));

  cluster_.Kill(2);
  cluster_.ForgetHistory();
  cluster_.options.accept_loss = true;
  Start(2);
  cluster_.options.accept_loss = false;
  EXPECT_EQ(Get("k"), "old");
  AwaitAll();
  for (const NodeId id : {0, 1}) cluster_.Wipe(id);
  cluster_.StartAll();
  cluster_.RunFor(seconds(2));
  ExpectNoLeader();  // accept_loss applied to one election only.
}

TEST_F(Membership, NodesInMemoryKeepTheirDataThroughRestartsInTurn) {
  cluster_.in_memory = true;
  Found();
  for (const NodeId id : {0, 1, 2}) {
    cluster_.Kill(id);
    Start(id);
    AwaitAll();
  }
  EXPECT_EQ(Get("k"), "old");
  for (const NodeId id : {0, 1}) cluster_.Kill(id);
  cluster_.StartAll();
  EXPECT_EQ(Get("k"), "UNAVAILABLE");
}

TEST_F(Membership, ANodeOfAnEarlierClusterNeitherJoinsNorLeads) {
  Found();
  PutMany(20, 20, 1);  // So that its log is the longer.
  AwaitAll();
  const raft::ClusterId earlier = StatusOf(2).cluster;
  cluster_.Kill(2);
  const auto kept = cluster_.members[2].files.files;
  ReplaceCluster();
  client_.emplace(*endpoint_, cluster_.options.peers);
  Found("new");
  EXPECT_TRUE(earlier.settled && StatusOf(0).cluster.settled);
  EXPECT_NE(StatusOf(0).cluster.number, earlier.number);

  cluster_.Kill(2);
  cluster_.members[2].files.files = kept;
  Start(2);
  cluster_.RunFor(seconds(2));
  EXPECT_EQ(Get("k"), "new");
  EXPECT_EQ(StatusOf(2).applied, 0);
  EXPECT_THAT(cluster_.events, Contains(HasSubstr("belongs to another cluster")));
  cluster_.Kill(cluster_.leader());
  ExpectNoLeader();
}

TEST_F(Membership, AClientKeepsToItsCluster) {
  Found();
  ReplaceCluster();
  cluster_.StartAll();
  AwaitAll();
  // After its session's lease, a client reconnects without noticing that the server is new.
  cluster_.RunFor(seconds(70));
  EXPECT_EQ(Get("k"), "UNAVAILABLE");
  EXPECT_THAT(Put("k", "new"), Is(absl::StatusCode::kUnavailable, "another cluster"));
  client_.emplace(*endpoint_, cluster_.options.peers);
  EXPECT_EQ(Get("k"), "NOT_FOUND");
}

TEST_F(Membership, ARestartWritesNoSecondLogAndRemovesUnfinishedFiles) {
  Found();
  PutMany(100, 1, 1000);
  cluster_.Kill(0);
  SimFiles& files = cluster_.members[0].files;
  const auto log = files.files.at("log");
  for (const char* const name : {"log.new", "snapshot.new", "snapshot.received"})
    files.files[name] = std::make_shared<SimFiles::Contents>();
  Start(0);
  AwaitAll();
  EXPECT_EQ(files.files.size(), 1);
  EXPECT_EQ(files.files.at("log"), log);
}

// The client's host stands in for node 0, and sends the bytes that release 0.1 does.
TEST_F(Membership, ToRelease01AnEmptyNodeRefusesItsVoteAndFailsAppends) {
  Start(2);
  Session session = endpoint_->Connect(cluster_.options.peers[2]);
  std::string envelope;
  apps::ByteWriter(envelope).U32(apps::Crc32c(cluster_.IdentityOf(2).cluster, 3)).U8(0).U8(2);
  std::string vote = envelope;
  apps::ByteWriter(vote).U64(/*term*/ 2).U64(1).U64(1).U8(/*pre-vote*/ 0);
  const absl::StatusOr<MsgBuf> reply = session.CallBlocking(raft::kVote, session.Copy(vote));
  ASSERT_EQ(reply.status(), absl::OkStatus());
  apps::ByteReader reader(reply->text());
  EXPECT_EQ(reader.U64(), 2);
  EXPECT_EQ(reader.U8(), 0);

  std::string heartbeat = envelope;
  apps::ByteWriter(heartbeat).U64(/*term*/ 2).U64(0).U64(0).U64(0).U32(/*entries*/ 0);
  EXPECT_THAT(session.CallBlocking(raft::kAppend, session.Copy(heartbeat)).status(),
              Is(absl::StatusCode::kUnavailable, "yet to be admitted"));
}

TEST(TwoNodes, RecoverFromTheLossOfEither) {
  SimCluster pair(/*seed=*/1, /*nodes=*/2);
  for (const NodeId id : {0, 1, 0}) {
    pair.Wipe(id);
    pair.StartAll();
    ASSERT_TRUE(pair.RunUntil([&] { return pair.AllCaughtUp(); }, seconds(10))) << "seed 1";
  }
  EXPECT_EQ(pair.violation, "");
}

TEST(SingleNode, NeverTakesTheLossOfACommitForATear) {
  SimCluster alone(/*seed=*/1, /*nodes=*/1);
  alone.StartAll();
  ASSERT_TRUE(alone.RunUntil([&] { return alone.AllCaughtUp(); }, seconds(3))) << "seed 1";
  alone.Kill(0);
  auto& [cached, durable] = *alone.members[0].files.files.at("log");
  const auto recover = [&] { return raft::Recover(*alone.members[0].files.Open()); };
  for (cached = durable; !cached.empty(); cached.pop_back()) {
    cached.resize(std::min<size_t>(cached.size(), 1000));
    const absl::StatusOr<raft::Recovered> recovered = recover();
    ASSERT_TRUE(recovered.ok() ? recovered->log.last_index() == 1
                               : absl::IsDataLoss(recovered.status()))
        << cached.size();
  }
}

}  // namespace
}  // namespace flit::testing
