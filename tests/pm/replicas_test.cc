// Replicated regions: quorums, votes and repair.

#include "flit/tests/pm/rig.h"

namespace flit::testing {
namespace {

using pm::Region;
using std::chrono::seconds;
using ::testing::HasSubstr;

class Replicas : public PmRig {
 protected:
  Replicas() {
    for (int i = 0; i < 3; ++i) addresses_.push_back(StartServer().address());
  }

  absl::StatusOr<Region> OpenAll(const pm::OpenOptions& options = {.quorum = 2}) {
    return Region::OpenReplicated(*client_, addresses_, kRegion, options);
  }
  std::string Stored(size_t index) const { return servers_[index].disk.durable.substr(0, kSize); }
  void Damage(size_t index, uint64_t offset) {
    servers_[index].disk.cached[offset] = servers_[index].disk.durable[offset] = 'X';
  }
  void PutAndClose(uint64_t offset, std::string_view text, const pm::OpenOptions& options = {}) {
    Region region = Must(OpenAll(options));
    ASSERT_EQ(Put(region, offset, text), absl::OkStatus());
    region.Close();
  }
  std::string ReadAnew(uint64_t offset, size_t length, pm::OpenOptions options = {}) {
    options.access = pm::Access::kRead;
    Region region = Must(OpenAll(options));
    return Get(region, offset, length);
  }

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

TEST_F(Replicas, ATieIsRefusedUntilOneIsPreferred) {
  addresses_.pop_back();
  for (const size_t damaged : {0, 1}) {
    const std::string good = addresses_[1 - damaged];
    PutAndClose(0, "precious");
    Damage(damaged, 0);
    EXPECT_THAT(OpenAll().status(), Is(Code::kDataLoss, "--prefer"));
    EXPECT_THAT(ReadAnew(0, 8), HasSubstr("no majority"));
    EXPECT_TRUE(Stored(damaged).starts_with("Xrecious"));
    EXPECT_TRUE(Stored(1 - damaged).starts_with("precious"));
    EXPECT_EQ(ReadAnew(0, 8, {.prefer = good}), "precious");
    Must(OpenAll({.prefer = good}));
    EXPECT_TRUE(Stored(damaged).starts_with("precious"));
  }
  EXPECT_THAT(OpenAll({.prefer = "other:1"}).status(), Is(Code::kInvalidArgument, "preferred"));
}

TEST_F(Replicas, AnUnfinishedWriteIsNoTieButDamageBesideItIs) {
  addresses_.pop_back();
  Region region = Must(OpenAll());
  ASSERT_EQ(Put(region, 0, "precious"), absl::OkStatus());
  network_.RunFor(seconds(1));
  servers_[1].CutPower();
  ASSERT_FALSE(Put(region, 4096, "unfinished").ok());
  network_.RunFor(seconds(1));
  ASSERT_EQ(servers_[1].Start(), absl::OkStatus());
  ASSERT_TRUE(Stored(0) != Stored(1));

  Damage(0, 0);
  EXPECT_THAT(OpenAll().status(), Is(Code::kDataLoss, "from offset 0"));
  servers_[0].disk.cached[0] = servers_[0].disk.durable[0] = 'p';
  EXPECT_EQ(ReadAnew(4096, 10), "unfinished");
  Must(OpenAll());
  EXPECT_TRUE(Stored(0) == Stored(1));
  EXPECT_TRUE(Stored(0).starts_with("precious"));
}

TEST_F(Replicas, WithoutZonesEveryDifferenceGoesToAVote) {
  // As release 0.1 leaves them.
  const auto forget_zones = [&] {
    for (SimServer& server : servers_) {
      pm::internal::Stamp& stamp = Must(server.service->Find(kRegion))->metadata().stamp;
      stamp = {stamp.set, stamp.generation, stamp.mark, stamp.replicas};
    }
  };
  PutAndClose(0, "precious");
  forget_zones();
  Damage(0, 0);
  Must(OpenAll());
  EXPECT_TRUE(Stored(0).starts_with("precious"));

  network_.RunFor(seconds(1));
  forget_zones();
  Damage(0, 0);
  Damage(1, 1);
  EXPECT_THAT(OpenAll().status(), Is(Code::kDataLoss, "--prefer"));
  Must(OpenAll({.prefer = addresses_[2]}));
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Stored(i).starts_with("precious"));
}

TEST_F(Replicas, EachChunkIsVotedOnByItself) {
  const std::string whole(kSize, 'a');
  PutAndClose(0, whole);
  for (size_t i = 0; i < 3; ++i) Damage(i, i * 4096);
  EXPECT_TRUE(ReadAnew(0, kSize) == whole);
  Must(OpenAll());
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Stored(i) == whole);
}

TEST_F(Replicas, AStaleOneVotesWhereItHasMissedNothing) {
  PutAndClose(0, "old");
  servers_[2].CutPower();
  PutAndClose(4096, "new", {.quorum = 2});
  ASSERT_EQ(servers_[2].Start(), absl::OkStatus());
  Damage(0, 0);

  // The damaged one alone is the freshest.
  servers_[1].CutPower();
  EXPECT_THAT(OpenAll().status(), Is(Code::kDataLoss, "from offset 0"));
  EXPECT_TRUE(Stored(2).starts_with("old"));
  EXPECT_EQ(ReadAnew(4096, 3), "new");

  ASSERT_EQ(servers_[1].Start(), absl::OkStatus());
  Damage(1, 4096);
  EXPECT_THAT(OpenAll().status(), Is(Code::kDataLoss, "from offset 4096"));
  // A preferred replica breaks ties, but cannot overrule a majority.
  Must(OpenAll({.prefer = addresses_[0]}));
  for (size_t i = 0; i < 3; ++i)
    EXPECT_EQ(Stored(i).substr(0, 3) + Stored(i).substr(4096, 3), "oldnew");
}

TEST_F(Replicas, ALiveRepairDoesNotSpreadDamage) {
  Region region = Must(OpenAll());
  ASSERT_EQ(Put(region, 0, "precious"), absl::OkStatus());
  network_.RunFor(seconds(1));
  Restart(servers_[2]);
  Damage(0, 0);
  EXPECT_THAT(region.Repair(), Is(Code::kDataLoss, "nothing was overwritten"));
  Must(OpenAll());
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Stored(i).starts_with("precious"));
}

TEST_F(Replicas, ALiveRepairFromTheOnlyOtherAsksItsTarget) {
  addresses_.pop_back();
  Region region = Must(OpenAll());
  ASSERT_EQ(Put(region, 0, "precious"), absl::OkStatus());
  network_.RunFor(seconds(1));
  Restart(servers_[1]);
  Damage(0, 0);
  EXPECT_THAT(region.Repair(), Is(Code::kDataLoss, "nothing was overwritten"));
  EXPECT_THAT(OpenAll().status(), Is(Code::kDataLoss, "--prefer"));
  EXPECT_TRUE(Stored(1).starts_with("precious"));
}

TEST_F(Replicas, AReaderOutvotesDamageAndKeepsToItsQuorum) {
  PutAndClose(0, "123456789");
  Damage(0, 3);
  Region reader = Must(OpenAll({.access = pm::Access::kRead}));
  EXPECT_EQ(Get(reader, 0, 9), "123456789");
  EXPECT_EQ(Must(reader.Checksum({0, 9})), 0xE306'9283);
  EXPECT_EQ(reader.Verify({0, 9}, 0xE306'9283), absl::OkStatus());
  EXPECT_THAT(reader.Verify({0, 9}, 1), Is(Code::kDataLoss, "verify failed"));

  Region strict = Must(OpenAll({.access = pm::Access::kRead, .quorum = 3}));
  EXPECT_EQ(Get(strict, 0, 9), "123456789");
  servers_[0].CutPower();
  EXPECT_THAT(Get(strict, 0, 9), HasSubstr("3 replicas are needed"));
  EXPECT_THAT(OpenAll({.access = pm::Access::kRead, .quorum = 3}).status(),
              Is(Code::kUnavailable, "3 replicas are needed"));
}

TEST_F(Replicas, AWritersReadOutvotesDamageAndRefusesATie) {
  for (const size_t quorum : {2, 3}) {
    for (size_t damaged = 0; damaged < 3; ++damaged) {
      Region region = Must(OpenAll({.quorum = quorum}));
      ASSERT_EQ(Put(region, 0, "precious"), absl::OkStatus());
      network_.RunFor(seconds(1));
      Damage(damaged, 0);
      EXPECT_EQ(Get(region, 0, 8), "precious");
      network_.RunFor(seconds(1));
      EXPECT_EQ(region.replicas()[damaged].status.ok(), quorum == 3);
      EXPECT_EQ(Put(region, 4096, "more"), absl::OkStatus());
      region.Close();
    }
  }
  Region region = Must(OpenAll());
  servers_[2].CutPower();
  Damage(0, 0);
  EXPECT_THAT(Get(region, 0, 8), HasSubstr("the replicas differ"));
}

TEST_F(Replicas, AnEndlessTimeoutWaitsForASlowOne) {
  Region region = Must(OpenAll({.timeout = std::chrono::milliseconds::max()}));
  servers_[1].host.Pause(seconds(2));
  EXPECT_EQ(Put(region, 0, "patient"), absl::OkStatus());
  EXPECT_EQ(Get(region, 0, 7), "patient");
}

TEST_F(Replicas, AReaderIsNeitherDelayedNorMisledByOneThatLags) {
  Region writer = Must(OpenAll());
  Region reader = Must(OpenAll({.access = pm::Access::kRead}));
  servers_[0].host.Pause(seconds(5));
  const Instant start = network_.Now();
  ASSERT_EQ(Put(writer, 0, "new"), absl::OkStatus());
  EXPECT_EQ(Get(reader, 0, 3), "new");
  EXPECT_LT(network_.Now() - start, seconds(1));
}

TEST_F(Replicas, RegionsAndLogsThatOutliveTheirEndpointGiveAStatus) {
  const auto gone = Is(Code::kFailedPrecondition, "endpoint has been destroyed");
  const std::string single = StartServer().address();
  Region plain = Must(Region::Open(*client_, single, kRegion, {.mirror = true}));
  pm::Log log = Must(pm::Log::Open(Must(OpenAll())));
  Must(log.Append("record"));
  pm::Log reader = Must(pm::Log::Open(Must(OpenAll({.access = pm::Access::kRead}))));
  absl::Status waiting;
  log.Append("unsent", [&](const absl::StatusOr<uint64_t>& at) { waiting = at.status(); });
  client_.reset();
  EXPECT_THAT(waiting, gone);

  EXPECT_THAT(plain.status(), gone);
  EXPECT_THAT(Put(plain, 0, "x"), gone);
  EXPECT_THAT(plain.Checksum({0, 1}).status(), gone);
  EXPECT_FALSE(plain.Repair().ok());
  EXPECT_THAT(log.Append("x").status(), gone);
  EXPECT_THAT(log.Trim(log.end()), gone);
  EXPECT_THAT(log.region().Repair(), gone);
  EXPECT_THAT(reader.Read(0).status(), gone);
  absl::Status later;
  log.Read(0, 1, [&](const absl::StatusOr<pm::LogPage>& page) { later = page.status(); });
  EXPECT_THAT(later, gone);
  log.region().Close();
  EXPECT_THAT(pm::Log::Open(std::move(plain)).status(), gone);
}

}  // namespace
}  // namespace flit::testing
