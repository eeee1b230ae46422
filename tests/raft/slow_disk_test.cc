// Under writes that never pause, a slow or stalled disk costs bounded memory, and its node
// recovers.
#include <algorithm>

#include "flit/tests/raft/cluster_test.h"
#include "gmock/gmock.h"

namespace flit::testing {
namespace {

using raft::Index;
using raft::NodeId;
using std::chrono::milliseconds;
using std::chrono::seconds;
using ::testing::Contains;
using ::testing::HasSubstr;

constexpr size_t kWindow = 4;
constexpr size_t kKeys = 20;
constexpr size_t kValueBytes = 500;
constexpr size_t kKeptBytes = 20'000;
// What may be under way when a limit is reached.
constexpr size_t kSlackBytes = 10'000;

class SlowDisk : public Cluster {
 protected:
  SlowDisk() {
    cluster_.options.kept_bytes = kKeptBytes;
    cluster_.options.snapshot_bytes = 50'000;
    cluster_.options.batch_bytes = 8000;
  }

  void TearDown() override {
    stopping_ = true;
    for (SimCluster::Member& member : cluster_.members) {
      member.files.log_stalled = member.files.snapshots_stalled = false;
    }
    EXPECT_TRUE(cluster_.RunUntil([&] { return writers_ == 0; }, seconds(20)));
    AwaitAll();
    Cluster::TearDown();
  }

  void StartUnderLoad() {
    cluster_.StartAll();
    ASSERT_EQ(Put("0", ""), absl::OkStatus());
    AwaitAll();
    leader_ = cluster_.leader();
    follower_ = Follower();
    for (; writers_ < kWindow; ++writers_) Write();
  }

  void Write() {
    client_->Put(std::to_string(cluster_.dice.Below(kKeys)), std::string(kValueBytes, 'v'),
                 [this](const absl::Status& status) {
                   EXPECT_EQ(status, absl::OkStatus());
                   ++written_;
                   if (stopping_) {
                     --writers_;
                   } else {
                     endpoint_->RunAfter(milliseconds(2), [this] { Write(); });
                   }
                 });
  }

  // The most that a node's log takes meanwhile.
  size_t PeakLogBytes(NodeId id, Duration duration) {
    size_t peak = 0;
    cluster_.RunUntil(
        [&] {
          peak = std::max(peak, node(id).log().bytes());
          return false;
        },
        duration);
    return peak;
  }

  bool WritesGoOn() {
    const size_t goal = written_ + 500;
    return cluster_.RunUntil([&] { return written_ >= goal; }, seconds(5));
  }

  const raft::Node& node(NodeId id) const { return cluster_.members[id].replica->node(); }
  SimFiles& files(NodeId id) { return cluster_.members[id].files; }

  NodeId leader_ = raft::kNobody;
  NodeId follower_ = raft::kNobody;
  size_t writers_ = 0;
  size_t written_ = 0;
  bool stopping_ = false;
};

TEST_F(SlowDisk, ALeaderWhoseLogStallsHoldsWritesBackAndThenMakesWay) {
  cluster_.options.uncommitted_bytes = 50'000;
  StartUnderLoad();
  files(leader_).log_stalled = true;
  cluster_.RunFor(seconds(3));
  EXPECT_EQ(cluster_.leader(), leader_);
  EXPECT_GT(written_, 50) << "the followers commit without it";
  EXPECT_LT(written_ * kValueBytes, cluster_.options.uncommitted_bytes + kSlackBytes);
  EXPECT_NE(Get("0"), "UNAVAILABLE");

  EXPECT_TRUE(WritesGoOn());
  EXPECT_NE(cluster_.leader(), leader_);
  EXPECT_THAT(cluster_.events, Contains(HasSubstr("the disk has stalled")));
}

TEST_F(SlowDisk, ALeaderWhoseSnapshotStallsHoldsWritesBackAndThenMakesWay) {
  cluster_.options.catch_up_bytes = 100'000;
  StartUnderLoad();
  files(leader_).snapshots_stalled = true;
  EXPECT_LT(PeakLogBytes(leader_, seconds(6)),
            kKeptBytes + cluster_.options.catch_up_bytes + kSlackBytes);
  EXPECT_NE(cluster_.leader(), leader_);
  EXPECT_TRUE(WritesGoOn());
}

TEST_F(SlowDisk, AFollowerWhoseSnapshotStallsTakesNoMoreEntries) {
  cluster_.options.catch_up_bytes = 100'000;
  StartUnderLoad();
  files(follower_).snapshots_stalled = true;
  EXPECT_LT(PeakLogBytes(follower_, seconds(3)),
            kKeptBytes + cluster_.options.catch_up_bytes + kSlackBytes);
  EXPECT_TRUE(WritesGoOn());
}

TEST_F(SlowDisk, AFollowerWhoseLogStallsCollectsNoRequests) {
  cluster_.StartAll();
  ASSERT_EQ(Put("k", "one"), absl::OkStatus());
  AwaitAll();
  const SimCluster::Member& member = cluster_.members[Follower()];
  files(Follower()).log_stalled = true;
  ASSERT_EQ(Put("k", "two"), absl::OkStatus());
  cluster_.RunFor(seconds(60));
  // That write, and perhaps a heartbeat.
  EXPECT_LE(member.endpoint->stats().active_handlers, 2);
}

TEST(SingleNode, WaitsForItsDiskHoweverLong) {
  SimCluster alone(/*seed=*/1, /*nodes=*/1);
  alone.StartAll();
  alone.members[0].files.log_stalled = true;
  alone.RunFor(seconds(10));
  EXPECT_EQ(alone.leader(), 0) << "seed 1";
}

TEST_F(SlowDisk, AFollowerCatchesUpFromOneSnapshot) {
  StartUnderLoad();
  cluster_.CutPower(follower_);
  cluster_.RunFor(seconds(1));
  files(follower_).delay = milliseconds(100);
  cluster_.StartAll();
  cluster_.RunFor(seconds(4));
  EXPECT_EQ(cluster_.snapshots_installed, 1);
  const Index goal = node(leader_).commit();
  EXPECT_TRUE(cluster_.RunUntil([&] { return node(follower_).commit() >= goal; }, seconds(1)));
}

TEST_F(SlowDisk, AFollowerThatLagsNeedsNoSnapshot) {
  StartUnderLoad();
  files(follower_).delay = milliseconds(100);
  EXPECT_GT(PeakLogBytes(leader_, seconds(3)), kKeptBytes + kSlackBytes);
  EXPECT_EQ(cluster_.snapshots_installed, 0);
}

TEST_F(SlowDisk, TheLogThatIsKeptForAFollowerIsCapped) {
  cluster_.options.catch_up_bytes = 100'000;
  StartUnderLoad();
  files(follower_).log_stalled = true;
  const size_t peak = PeakLogBytes(leader_, seconds(3));
  EXPECT_GT(peak, cluster_.options.catch_up_bytes);
  EXPECT_LT(peak, kKeptBytes + cluster_.options.catch_up_bytes + kSlackBytes);
  EXPECT_LT(PeakLogBytes(leader_, seconds(1)), kKeptBytes + kSlackBytes);
}

TEST_F(SlowDisk, NothingIsKeptForAFollowerThatDiesWhileItStoresASnapshot) {
  StartUnderLoad();
  cluster_.CutPower(follower_);
  cluster_.RunFor(seconds(1));
  files(follower_).log_stalled = true;
  cluster_.StartAll();
  ASSERT_TRUE(cluster_.RunUntil([&] { return cluster_.snapshots_installed > 0; }, seconds(5)));
  cluster_.CutPower(follower_);
  ASSERT_TRUE(WritesGoOn());
  ASSERT_TRUE(
      cluster_.RunUntil([&] { return node(leader_).log().bytes() <= kKeptBytes; }, seconds(20)));
  EXPECT_LT(PeakLogBytes(leader_, seconds(1)), kKeptBytes + kSlackBytes);
  EXPECT_LT(files(leader_).bytes(), 150'000);
}

}  // namespace
}  // namespace flit::testing
