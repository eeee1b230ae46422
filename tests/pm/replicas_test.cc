#include "flit/tests/pm/rig.h"

namespace flit::testing {
namespace {

using pm::Region;
using std::chrono::seconds;

class Replicas : public PmRig {
 protected:
  Replicas() {
    for (int i = 0; i < 3; ++i) addresses_.push_back(StartServer().address());
  }

  absl::StatusOr<Region> OpenAll(const pm::OpenOptions& options = {.quorum = 2}) {
    return Region::OpenReplicated(*client_, addresses_, kRegion, options);
  }
  std::string Stored(size_t index) const { return servers_[index].disk.durable.substr(0, kSize); }

  std::vector<std::string> addresses_;
};

TEST_F(Replicas, AllMeansAllAndAQuorumDoesNotWaitForTheSlowest) {
  Region all = Must(OpenAll({}));
  servers_[1].host.Pause(seconds(1));
  ASSERT_EQ(Put(all, 0, "all"), absl::OkStatus());
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Stored(i).starts_with("all"));

  Region most = Must(OpenAll());
  servers_[0].host.Pause(seconds(1));
  ASSERT_EQ(Put(most, 0, "two"), absl::OkStatus());
  EXPECT_EQ(Get(most, 0, 3), "two");
  EXPECT_TRUE(Stored(0).starts_with("all"));
  EXPECT_TRUE(most.replicas()[0].behind);
  EXPECT_THAT(Put(all, 0, "old"), Is(Code::kAborted, "fenced"));
  Await([&] { return Stored(0).starts_with("two"); });
}

TEST_F(Replicas, OneThatReturnsIsRepairedByCopyingOnlyWhatDiffersWhileWritesGoOn) {
  Region region = Must(OpenAll());
  ASSERT_EQ(Put(region, 0, std::string(kSize, 'a')), absl::OkStatus());
  network_.RunFor(seconds(1));
  servers_[0].CutPower();
  ASSERT_EQ(Put(region, 1024, std::string(512, 'b')), absl::OkStatus());
  EXPECT_THAT(region.Repair(), Is(Code::kUnavailable, "server0"));
  EXPECT_FALSE(region.replicas()[0].status.ok());

  ASSERT_EQ(servers_[0].Start(), absl::OkStatus());
  std::optional<absl::Status> repaired;
  region.Repair([&](const absl::Status& status) { repaired = status; });
  for (uint64_t i = 0; !repaired; ++i) {
    ASSERT_EQ(region.AtomicWrite(1024 + i % 64 * 8, i), absl::OkStatus());
    network_.RunFor(std::chrono::microseconds(5));
  }
  ASSERT_EQ(*repaired, absl::OkStatus());
  EXPECT_LE(region.stats().repaired_bytes, 512);
  servers_[1].CutPower();
  ASSERT_EQ(region.Drain(), absl::OkStatus());
  EXPECT_TRUE(Stored(0) == Stored(2));
}

TEST_F(Replicas, TheFreshestWinsAndAMinorityServesNothing) {
  Region region = Must(OpenAll());
  servers_[0].CutPower();
  ASSERT_EQ(Put(region, 0, "new"), absl::OkStatus());
  servers_[1].CutPower();
  EXPECT_FALSE(Put(region, 8, "lost").ok());
  EXPECT_THAT(OpenAll().status(), Is(Code::kUnavailable, "too few"));

  servers_[2].CutPower();
  for (const int i : {0, 1}) ASSERT_EQ(servers_[i].Start(), absl::OkStatus());
  region = Must(OpenAll({.access = pm::Access::kRead}));
  EXPECT_EQ(Get(region, 0, 3), "new");
  EXPECT_THAT(OpenAll({}).status(), Is(Code::kUnavailable, "3 replicas are needed"));
  region = Must(OpenAll());
  EXPECT_TRUE(Stored(0).starts_with("new"));
}

TEST_F(Replicas, ABlankReplacementVouchesForNothingUntilItIsRepaired) {
  Region region = Must(OpenAll());
  servers_[0].CutPower();
  ASSERT_EQ(Put(region, 0, "new"), absl::OkStatus());
  servers_[1].CutPower();
  servers_[2].CutPower();
  addresses_[1] = StartServer().address();
  ASSERT_EQ(servers_[0].Start(), absl::OkStatus());
  EXPECT_THAT(OpenAll().status(), Is(Code::kUnavailable, "too few"));
  ASSERT_EQ(servers_[2].Start(), absl::OkStatus());
  region = Must(OpenAll());
  EXPECT_TRUE(Stored(3).starts_with("new"));
}

TEST_F(Replicas, AScrubOutvotesADamagedOne) {
  Region region = Must(OpenAll());
  ASSERT_EQ(Put(region, 0, "123456789"), absl::OkStatus());
  network_.RunFor(seconds(1));
  servers_[0].disk.cached[3] = servers_[0].disk.durable[3] = 'x';
  EXPECT_EQ(Must(region.Checksum({0, 9})), 0xE306'9283);
  Await([&] { return absl::IsDataLoss(region.replicas()[0].status); });
  EXPECT_EQ(region.Repair(), absl::OkStatus());
  EXPECT_TRUE(Stored(0).starts_with("123456789"));
}

TEST_F(Replicas, OpeningDoesNotSpreadTheDamageOfOne) {
  for (SimServer& damaged : servers_) {
    Region region = Must(OpenAll({}));
    ASSERT_EQ(Put(region, 0, "precious"), absl::OkStatus());
    damaged.disk.cached[0] = damaged.disk.durable[0] = 'X';
    Must(OpenAll());
    for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Stored(i).starts_with("precious"));
  }
}

TEST_F(Replicas, OneThatWasOutvotedIsNoSourceLater) {
  Region region = Must(OpenAll());
  servers_[0].disk.cached[0] = servers_[0].disk.durable[0] = 'X';
  Must(region.Checksum({0, 1}));
  network_.RunFor(seconds(1));
  servers_[2].CutPower();
  Must(OpenAll());
  EXPECT_EQ(Stored(0)[0], 0);
}

TEST_F(Replicas, OneRegionWithDataSeedsTheOthersButIsNeverOverwritten) {
  Region plain = Must(Region::Open(*client_, addresses_[2], kRegion));
  ASSERT_EQ(Put(plain, 0, "seed"), absl::OkStatus());
  Must(OpenAll());
  EXPECT_TRUE(Stored(0).starts_with("seed"));
  EXPECT_THAT(Open().status(), Is(Code::kFailedPrecondition, "one of 3 replicas"));

  addresses_[1] = StartServer().address();
  plain = Must(Region::Open(*client_, addresses_[1], kRegion));
  EXPECT_THAT(OpenAll().status(), Is(Code::kFailedPrecondition, "data of its own"));
  EXPECT_EQ(Put(plain, 0, "still mine"), absl::OkStatus());
  addresses_[1] = StartServer().address();
  Must(Region::OpenReplicated(*client_, {addresses_[1]}, kRegion));
  EXPECT_THAT(OpenAll().status(), Is(Code::kFailedPrecondition, ""));
  addresses_[1] = StartServer(kSize * 2).address();
  EXPECT_THAT(OpenAll().status(), Is(Code::kFailedPrecondition, "131072 bytes"));
}

TEST_F(Replicas, BadSetsAreRefused) {
  EXPECT_THAT(OpenAll({.quorum = 1}).status(), Is(Code::kInvalidArgument, "from 2 to 3"));
  servers_[2].CutPower();
  EXPECT_THAT(OpenAll().status(), Is(Code::kUnavailable, "first opening"));
  ASSERT_EQ(servers_[2].Start(), absl::OkStatus());
  Must(OpenAll());
  addresses_.pop_back();
  EXPECT_THAT(OpenAll().status(), Is(Code::kFailedPrecondition, "not of 2"));
  addresses_.push_back(addresses_[0]);
  EXPECT_THAT(OpenAll().status(), Is(Code::kInvalidArgument, "twice"));
}

}  // namespace
}  // namespace flit::testing
