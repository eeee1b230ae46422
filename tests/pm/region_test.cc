// A region on one server, on a simulated network and disk.

#include "flit/tests/pm/rig.h"
#include "flit/tests/rpc/security/test_keys.h"

namespace flit::testing {
namespace {

using pm::Access;
using pm::FlushType;
using pm::Range;
using pm::Region;
using std::chrono::seconds;

class Regions : public PmRig {};

TEST(Crc32c, HasTheStandardCheckValueAndContinues) {
  EXPECT_EQ(pm::Crc32c(apps::AsBytes("123456789")), 0xE306'9283);
  EXPECT_EQ(pm::Crc32c(apps::AsBytes("6789"), pm::Crc32c(apps::AsBytes("12345"))), 0xE306'9283);
}

// Each processor has code of its own for long inputs, and stored data must open on all of them.
TEST(Crc32c, AgreesWithItsDefinitionAtEveryAlignmentOfALongInput) {
  std::string bytes;
  for (uint32_t i = 0; i < 9000; ++i) bytes += static_cast<char>(i * i >> 3);
  for (size_t start = 0; start < 17; ++start) {
    const std::string_view part = std::string_view(bytes).substr(start);
    uint32_t crc = ~0U;
    for (const char byte : part) {
      crc ^= static_cast<uint8_t>(byte);
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F6'3B78;
    }
    EXPECT_EQ(pm::Crc32c(apps::AsBytes(part)), ~crc) << start;
  }
}

TEST_F(Regions, OnlyFlushedPartsOfTheImageTravelAndOnlyADrainMakesThemDurable) {
  const SimServer& server = StartServer();
  Region region = Must(Open({.mirror = true}));
  std::ranges::copy(apps::AsBytes("abcdef"), region.image().begin());
  ASSERT_EQ(region.Flush({1, 2}), absl::OkStatus());
  Await([&] { return server.disk.cached[1] == 'b'; });
  ASSERT_EQ(region.Drain(FlushType::kVisibility), absl::OkStatus());
  EXPECT_EQ(Must(region.Checksum({1, 2})), pm::Crc32c(apps::AsBytes({"\0\0", 2})));

  const std::array ranges = {Range{4, 1}, Range{5, 1}};
  ASSERT_EQ(region.PersistAndVerify(ranges), absl::OkStatus());
  EXPECT_EQ(server.disk.durable.substr(0, 6), std::string("\0bc\0ef", 6));
  Region part = Must(Open({.access = Access::kRead, .range = Range{4, 2}, .mirror = true}));
  EXPECT_EQ(apps::AsText(part.image()), "ef");
}

TEST_F(Regions, LargeTransfersKeepTheirOrderThroughLossAndReordering) {
  constexpr size_t kLarge = (5 << 20) + 123;
  StartServer(6 << 20, pm::Durability::kPersistentMemory);
  Region region = Must(Open());
  ASSERT_EQ(network_.SetFaults({.loss = 0.02, .reordering = 0.3}), absl::OkStatus());
  std::string expected(kLarge, 0);
  for (const uint64_t seed : {1, 2}) {
    FillPattern(apps::AsWritableBytes(expected), seed);
    ASSERT_EQ(region.Write(7, apps::AsBytes(expected)), absl::OkStatus());
  }
  for (uint64_t i = 0; i < 1000; ++i) {
    expected[i % 10] = static_cast<char>(i);
    ASSERT_EQ(region.Write(7 + i % 10, apps::AsBytes(expected).subspan(i % 10, 1)),
              absl::OkStatus());
    region.Drain(FlushType::kVisibility, {});
  }
  EXPECT_TRUE(Get(region, 7, kLarge) == expected);
  EXPECT_EQ(region.Verify({7, kLarge}, pm::Crc32c(apps::AsBytes(expected))), absl::OkStatus());
  EXPECT_EQ(region.queued_bytes(), 0);
}

TEST_F(Regions, AMismatchStopsAllThatIsBehindIt) {
  SimServer& server = StartServer();
  Region region = Must(Open());
  ASSERT_EQ(Put(region, 8, "record"), absl::OkStatus());
  server.disk.durable[9] ^= 1;
  region.Verify({8, 6}, pm::Crc32c(apps::AsBytes("record")), {});
  ASSERT_EQ(region.AtomicWrite(0, 1), absl::OkStatus());
  EXPECT_THAT(Put(region, 100, "x"), Is(Code::kDataLoss, "verify failed"));
  EXPECT_EQ(server.disk.cached[0], 0);
  EXPECT_EQ(server.disk.cached[100], 0);
  EXPECT_THAT(region.Write(0, {}), Is(Code::kDataLoss, "verify failed"));
}

TEST_F(Regions, ABadArgumentStopsTheHandleAndTouchesNothing) {
  const SimServer& server = StartServer();
  const auto refuses = [&](const pm::OpenOptions& options, auto operation, Code code,
                           const char* text) {
    Region region = Must(Open(options));
    EXPECT_THAT(operation(region), Is(code, text));
    EXPECT_THAT(Put(region, 16, "after"), Is(code, text));
  };
  const auto put_at = [](uint64_t offset) {
    return [offset](Region& region) { return Put(region, offset, "xy"); };
  };
  refuses({}, put_at(kSize - 1), Code::kOutOfRange, "out of range");
  refuses({}, put_at(UINT64_MAX), Code::kOutOfRange, "out of range");
  refuses({.range = Range{8, 64}}, put_at(7), Code::kOutOfRange, "from offset 8");
  refuses({.access = Access::kRead}, put_at(0), Code::kPermissionDenied, "only for reading");
  refuses({.max_queued_bytes = 1}, put_at(0), Code::kResourceExhausted, "drain more often");
  refuses(
      {}, [](Region& region) { return region.AtomicWrite(4, 1); }, Code::kInvalidArgument,
      "misaligned");
  refuses(
      {}, [](Region& region) { return region.Flush({0, 1}); }, Code::kFailedPrecondition, "mirror");
  refuses(
      {}, [](Region& region) { return region.Checksum({1, UINT64_MAX}).status(); },
      Code::kOutOfRange, "range");
  EXPECT_EQ(server.disk.cached.substr(0, kSize), std::string(kSize, 0));
  EXPECT_THAT(Open({.range = Range{kSize, 1}}).status(), Is(Code::kOutOfRange, ""));
  EXPECT_THAT(Region::Open(*client_, server.address(), "other").status(),
              Is(Code::kNotFound, "other"));
  EXPECT_THAT(Open({.path = pm::Path::kNative}).status(),
              Is(Code::kFailedPrecondition, "no RDMA port"));
}

TEST_F(Regions, TheServerChecksWhatAClientShouldHave) {
  using pm::internal::Kind;
  using pm::internal::Operation;
  const SimServer& server = StartServer();
  Session session = client_->Connect(server.address());
  const auto execute = [&](Access access, const Operation& operation, size_t cut = 0) {
    const pm::internal::OpenRequest open = {
        .region = kRegion, .access = access, .range = Range{8, 64}};
    const MsgBuf reply =
        Must(session.CallBlocking(pm::internal::kOpen, session.Copy(Encode(open))));
    std::string batch;
    apps::ByteWriter(batch).U64(pm::internal::ParseOpenReply(reply.text())->handle).U64(0);
    batch.resize(batch.size() + pm::internal::kOperationBytes + operation.bytes().size());
    StoreOperation(operation,
                   apps::AsWritableBytes(batch).data() + pm::internal::kBatchHeaderBytes);
    batch.resize(batch.size() - cut);
    return session.CallBlocking(pm::internal::kExecute, session.Copy(batch)).status();
  };
  const std::span<const std::byte> data = apps::AsBytes("data");
  EXPECT_THAT(execute(Access::kRead, Operation::Write(8, data)), Is(Code::kPermissionDenied, ""));
  EXPECT_THAT(execute(Access::kRead, Operation::On(Kind::kRead, {0, 16})),
              Is(Code::kOutOfRange, ""));
  EXPECT_THAT(execute(Access::kReadWrite, Operation::Write(UINT64_MAX - 1, data)),
              Is(Code::kOutOfRange, ""));
  EXPECT_THAT(execute(Access::kReadWrite, Operation::Write(8, data), 1),
              Is(Code::kInvalidArgument, "malformed"));
  EXPECT_THAT(execute(Access::kReadWrite, Operation::On(Kind::kAtomicWrite, {9, 8}, 1)),
              Is(Code::kInvalidArgument, "misaligned"));
  EXPECT_THAT(execute(Access::kReadWrite, Operation::On(Kind::kAtomicWrite, {72, 0}, 1)),
              Is(Code::kInvalidArgument, "malformed"));
  EXPECT_THAT(execute(Access::kReadWrite, Operation::On(Kind::kStamp, {})),
              Is(Code::kInvalidArgument, "malformed"));
  EXPECT_EQ(server.disk.cached.substr(0, kSize), std::string(kSize, 0));
  EXPECT_EQ(execute(Access::kReadWrite, Operation::Write(8, data)), absl::OkStatus());
}

TEST_F(Regions, ANewEpochFencesOverlappingWritersAlsoAcrossARestart) {
  SimServer& server = StartServer();
  Region low = Must(Open({.range = Range{0, 100}}));
  Region high = Must(Open({.range = Range{100, 100}}));
  Region reader = Must(Open({.access = Access::kRead}));
  Region successor = Must(Open({.range = Range{50, 50}}));
  EXPECT_THAT(Put(low, 0, "late"), Is(Code::kAborted, "fenced"));
  EXPECT_EQ(Put(high, 100, "high"), absl::OkStatus());
  EXPECT_EQ(Get(reader, 100, 4), "high");
  EXPECT_EQ(successor.info().epoch, 3);

  Restart(server);
  EXPECT_FALSE(Put(successor, 50, "late").ok());
  EXPECT_THAT(Open({.if_epoch = low.info().epoch}).status(), Is(Code::kAborted, "epoch 3"));
  EXPECT_EQ(Must(Open({.if_epoch = 3})).info().epoch, 4);
  EXPECT_EQ(server.disk.cached.find("late"), std::string::npos);
}

TEST_F(Regions, MetadataSurvivesDamageToEitherCopyAndIsRefusedWithBoth) {
  SimServer& server = StartServer();
  for (const uint64_t slot : {kSize, kSize + 4096}) {
    const uint64_t epoch = Must(Open()).info().epoch;
    server.disk.cached[slot + 32] = server.disk.durable[slot + 32] = 99;
    Restart(server);
    EXPECT_EQ(Must(Open()).info().epoch, epoch + 1);
  }
  server.CutPower();
  for (const uint64_t slot : {kSize, kSize + 4096}) server.disk.cached[slot + 32] ^= 1;
  EXPECT_THAT(server.Start(), Is(Code::kDataLoss, "damaged"));
}

TEST_F(Regions, DrainsThatWaitTogetherShareASync) {
  const SimServer& server = StartServer();
  Region region = Must(Open());
  const uint64_t before = server.service->stats().syncs;
  int drained = 0;
  for (int i = 0; i < 64; ++i) {
    ASSERT_EQ(region.Write(i, apps::AsBytes("x")), absl::OkStatus());
    region.Drain(FlushType::kPersistence, [&, i](const absl::Status& status) {
      EXPECT_EQ(status, absl::OkStatus());
      EXPECT_EQ(server.disk.durable[i], 'x');
      EXPECT_EQ(drained++, i);
    });
  }
  Await([&] { return drained == 64; });
  EXPECT_LE(server.service->stats().syncs - before, 3);
}

TEST_F(Regions, AFailedSyncIsNeverFollowedByAnAcknowledgement) {
  SimServer& server = StartServer();
  Region first = Must(Open({.range = Range{0, 8}}));
  Region second = Must(Open({.range = Range{8, 8}}));
  server.disk.sync_error = absl::UnknownError("the disk is on fire");
  EXPECT_THAT(Put(first, 0, "a"), Is(Code::kDataLoss, "on fire"));
  server.disk.sync_error = absl::OkStatus();
  EXPECT_THAT(Put(second, 8, "b"), Is(Code::kDataLoss, "on fire"));
  EXPECT_THAT(Open().status(), Is(Code::kDataLoss, "on fire"));
}

TEST_F(Regions, VolatileMemoryServesOnlyVisibility) {
  StartServer(kSize, pm::Durability::kNone);
  Region region = Must(Open());
  EXPECT_EQ(region.Drain(FlushType::kVisibility), absl::OkStatus());
  EXPECT_THAT(region.Drain(), Is(Code::kFailedPrecondition, "volatile"));
}

TEST_F(Regions, ATimeoutStopsTheHandleButIdlenessAndItsOwnPausesDoNot) {
  const SimServer& server = StartServer();
  Region region = Must(Open({.timeout = seconds(1)}));
  network_.RunFor(std::chrono::minutes(5));
  region.Drain(FlushType::kPersistence, {});
  client_host_.Pause(seconds(3));
  network_.RunFor(seconds(4));
  ASSERT_EQ(Put(region, 0, "a"), absl::OkStatus());
  server.host.Pause(seconds(2));
  EXPECT_THAT(Put(region, 0, "b"), Is(Code::kDeadlineExceeded, "timeout"));
  network_.RunFor(seconds(2));
  EXPECT_THAT(region.AtomicWrite(8, 1), Is(Code::kDeadlineExceeded, "timeout"));
}

TEST_F(Regions, DestroyingOneCancelsItsOperationsAndFreesItsHandle) {
  const SimServer& server = StartServer();
  std::optional<absl::Status> drained;
  Must(Open()).Drain(FlushType::kPersistence,
                     [&](const absl::Status& status) { drained = status; });
  EXPECT_FALSE(drained.has_value());
  Await([&] { return drained && server.service->stats().handles == 0; });
  EXPECT_THAT(*drained, Is(Code::kCancelled, "closed"));
}

TEST_F(Regions, HandlesAreLimitedAndIdleOnesMakeRoom) {
  StartServer();
  std::vector<Region> readers;
  while (readers.size() < pm::Service::kMaxHandles)
    readers.push_back(Must(Open({.access = Access::kRead})));
  EXPECT_THAT(Open().status(), Is(Code::kResourceExhausted, "4096"));
  network_.RunFor(seconds(11));
  EXPECT_EQ(Get(readers[0], 0, 0), "");
  EXPECT_EQ(Open().status(), absl::OkStatus());
  EXPECT_EQ(Get(readers[0], 0, 0), "");
  EXPECT_THAT(Get(readers[1], 0, 0), ::testing::HasSubstr("open the region again"));
}

TEST_F(Regions, TheRateLimitCoversAllOfAClientsHandles) {
  SimServer& server = AddServer();
  server.options.client_bytes_per_s = 100'000;
  ASSERT_EQ(server.Start(), absl::OkStatus());
  const Instant start = network_.Now();
  for (int i = 0; i < 10; ++i) {
    Region region = Must(Open());
    ASSERT_EQ(Put(region, 0, std::string(20'000, 'x')), absl::OkStatus());
  }
  EXPECT_NEAR(std::chrono::duration<double>(network_.Now() - start).count(), 1.9, 0.05);

  std::optional<Endpoint> other;
  OpenOn(network_, Must(network_.AddHost("other")), {}, other);
  const Instant later = network_.Now();
  Region region = Must(Region::Open(*other, server.address(), kRegion));
  ASSERT_EQ(Put(region, 0, std::string(5000, 'x')), absl::OkStatus());
  EXPECT_LT(network_.Now() - later, std::chrono::milliseconds(10));
}

TEST_F(Regions, GrantsGoByKeyRangeAndRightAndCanBeRevoked) {
  SimServer& server = AddServer();
  server.keys = KeysNumbered({1, 2});
  server.options.grants = {{"k1", kRegion, Access::kRead},
                           {"k1", kRegion, Access::kReadWrite, Range{64, 64}}};
  ASSERT_EQ(server.Start(), absl::OkStatus());
  OpenOn(network_, client_host_, {.keys = KeysNumbered({2})}, client_);
  EXPECT_THAT(Open({.access = Access::kRead}).status(),
              Is(Code::kPermissionDenied, "k2 has no grant"));

  OpenOn(network_, client_host_, {.keys = KeysNumbered({1})}, client_);
  EXPECT_THAT(Open({.range = Range{63, 2}}).status(),
              Is(Code::kPermissionDenied, "no grant to write"));
  Region reader = Must(Open({.access = Access::kRead}));
  Region writer = Must(Open());
  EXPECT_EQ(writer.info().range, (Range{64, 64}));
  ASSERT_EQ(Put(writer, 64, "one"), absl::OkStatus());

  EXPECT_THAT(server.service->SetGrants({{"k1", "typo"}}), Is(Code::kInvalidArgument, "typo"));
  ASSERT_EQ(Put(writer, 64, "two"), absl::OkStatus());
  ASSERT_EQ(server.service->SetGrants({{"k1", kRegion, Access::kRead}}), absl::OkStatus());
  EXPECT_THAT(Put(writer, 64, "six"), Is(Code::kPermissionDenied, "revoked"));
  EXPECT_EQ(Get(reader, 64, 3), "two");
}

TEST_F(Regions, GrantsShutOutClientsWithoutKeys) {
  SimServer& server = StartServer();
  Region early = Must(Open());
  ASSERT_EQ(server.service->SetGrants({{"k1", kRegion, Access::kRead}}), absl::OkStatus());
  EXPECT_THAT(Put(early, 0, "x"), Is(Code::kPermissionDenied, "revoked"));
  ASSERT_EQ(server.service->SetGrants({}), absl::OkStatus());
  EXPECT_THAT(Open().status(), Is(Code::kPermissionDenied, "no keys"));

  server.options.grants = {{"k1", kRegion, Access::kRead}};
  Restart(server);
  EXPECT_THAT(Open({.access = Access::kRead}).status(), Is(Code::kPermissionDenied, "no keys"));
}

}  // namespace
}  // namespace flit::testing
