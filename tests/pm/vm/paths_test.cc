// What every path promises, on the NVDIMM.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>
#include <vector>

#include "flit/apps/pm/log.h"
#include "flit/apps/support/bytes.h"
#include "tests/pm/vm/fixture.h"

namespace flit::testing {
namespace {

using pm::FlushType;
using pm::Path;
using pm::Range;
using pm::Region;

uint64_t WordIn(const std::vector<std::byte>& bytes) {
  return apps::LoadField<uint64_t>(bytes.data());
}

// Calls go by UDP, so this counts only the RDMA connections' packets.
uint64_t PacketsSentByRdma() {
  const std::string counters = "/sys/class/infiniband/rxe0/ports/1/hw_counters/";
  std::ofstream(counters + "lifespan") << 0;  // Or else they are cached.
  uint64_t packets = 0;
  EXPECT_TRUE(std::ifstream(counters + "sent_pkts") >> packets);
  return packets;
}

std::vector<std::string> RecordsOf(pm::Log& log) {
  std::vector<std::string> records;
  for (uint64_t position = log.begin(); position < log.end();) {
    const pm::LogPage page = Must(log.Read(position));
    for (const pm::LogRecord& record : page.records) records.push_back(record.bytes);
    position = page.next;
  }
  return records;
}

class PathTest : public LabTest, public ::testing::WithParamInterface<Path> {
 protected:
  PathTest() { Start(); }

  Region Writer(int key = 0) { return Must(Open(Options(GetParam()), key)); }
};

TEST_P(PathTest, ReportsItselfAndPersistentMemory) {
  const Region region = Writer();
  EXPECT_EQ(region.info().path, GetParam());
  EXPECT_EQ(region.info().durability, pm::Durability::kPersistentMemory);
}

TEST_P(PathTest, DrainsAnImageWithEachFlushType) {
  pm::OpenOptions options = Options(GetParam());
  options.mirror = true;
  options.range = {4104,
                   40'000};  // So that the connection's addresses are not the region's offsets.
  Region region = Must(Open(options));
  Range range = {5001, 3000};
  for (const FlushType type : {FlushType::kVisibility, FlushType::kPersistence, FlushType::kDeep}) {
    SCOPED_TRACE(NameOf(type));
    range.offset += 7000;
    FillPattern(region.image().subspan(range.offset - 4104, range.length), range.offset);
    ASSERT_OK(region.Flush(range));
    ASSERT_OK(region.Drain(type));
    EXPECT_TRUE(HasPattern(Contents(range), range.offset));
    ASSERT_OK(region.Drain(type));
  }
  EXPECT_TRUE(std::ranges::equal(Contents(*options.range), region.image()));
}

TEST_P(PathTest, TakesMoreThanItsRingAndItsQueueHold) {
  Region region = Writer();
  std::vector<std::byte> expected = Bytes(1'200'001, 1);
  ASSERT_OK(region.Write(0, expected));
  // They overlap, so that their order shows.
  for (uint64_t i = 0; i < 300; ++i) {
    const std::vector<std::byte> piece = Bytes(100, i);
    std::ranges::copy(piece, &expected[i * 61]);
    ASSERT_OK(region.Write(i * 61, piece));
  }
  ASSERT_OK(region.Drain());
  EXPECT_EQ(region.queued_bytes(), 0);
  EXPECT_EQ(Must(region.Checksum({0, expected.size()})), pm::Crc32c(expected));
}

TEST_P(PathTest, PipelinesAtomicWritesBehindDrains) {
  constexpr uint64_t kRounds = 100;
  Region region = Writer();
  for (uint64_t round = 1; round <= kRounds; ++round) {
    ASSERT_OK(region.Write(round * 64, Bytes(64, round)));
    region.Drain(round % 25 == 0 ? FlushType::kDeep : FlushType::kPersistence, nullptr);
    ASSERT_OK(region.AtomicWrite(8, round));
    region.Drain(FlushType::kPersistence, nullptr);
  }
  ASSERT_OK(region.Drain());
  EXPECT_EQ(WordIn(Contents({8, 8})), kRounds);
  EXPECT_EQ(WordIn(Contents({0, 8})), 0) << "a resent write lost its address";
  EXPECT_TRUE(HasPattern(Contents({kRounds * 64, 64}), kRounds));
}

// Under loss, some of these lose their answer while nothing else is under way.
TEST_P(PathTest, FinishesLoneDrains) {
  Region region = Writer();
  for (int i = 0; i < 100; ++i) ASSERT_OK(region.Drain(FlushType::kVisibility));
}

TEST_P(PathTest, ReadSeesEarlierWritesAndNoLaterOnes) {
  Region region = Writer();
  std::vector<std::byte> seen(20'000);
  ASSERT_OK(region.Write(100, Bytes(seen.size(), 1)));
  region.Read(100, seen, nullptr);
  ASSERT_OK(region.Write(100, Bytes(seen.size(), 2)));
  ASSERT_OK(region.Drain());
  EXPECT_TRUE(HasPattern(seen, 1));
  EXPECT_TRUE(HasPattern(Contents({100, seen.size()}), 2));
}

TEST_P(PathTest, MismatchStopsAllThatIsBehindIt) {
  Region region = Writer();
  const std::vector<std::byte> bytes = Bytes(5000, 1);
  const Range range = {4096, bytes.size()};
  ASSERT_OK(region.Write(range.offset, bytes));
  ASSERT_OK(region.Drain());
  ASSERT_OK(region.Verify(range, pm::Crc32c(bytes)));

  absl::Status verified;
  region.Verify(range, ~pm::Crc32c(bytes), [&](const absl::Status& status) { verified = status; });
  ASSERT_OK(region.Write(64, Bytes(64, 2)));
  ASSERT_OK(region.AtomicWrite(8, 7));
  EXPECT_EQ(region.Drain().code(), absl::StatusCode::kDataLoss);
  EXPECT_EQ(verified.code(), absl::StatusCode::kDataLoss);
  EXPECT_EQ(Contents({0, 128}), std::vector<std::byte>(128));
}

TEST_P(PathTest, LogSurvivesReopeningTheDevice) {
  std::vector<std::string> records;
  for (const bool verify : {true, false}) {
    pm::Log log = Must(pm::Log::Open(Writer(), {.verify = verify}));
    for (size_t i = 0; i < 20; ++i) {
      records.emplace_back(1 + i * 97, static_cast<char>('a' + records.size() % 26));
      if (i % 4 == 3) {
        ASSERT_OK(log.Append(records.back()).status());
      } else {
        log.Append(records.back(), nullptr);
      }
    }
    Start({.keep_contents = true});
  }
  pm::Log log = Must(pm::Log::Open(Writer()));
  EXPECT_EQ(RecordsOf(log), records);
}

TEST_P(PathTest, DataSurvivesReopeningTheDevice) {
  Region region = Writer();
  const Range last = {kRegionBytes - 3000, 3000};
  ASSERT_OK(region.Write(last.offset, Bytes(last.length, 1)));
  ASSERT_OK(region.Drain());
  Start({.keep_contents = true});
  EXPECT_TRUE(HasPattern(Contents(last), 1));
  EXPECT_GT(Writer().info().epoch, region.info().epoch);
}

TEST_P(PathTest, NewWriterFencesTheOld) {
  Region old_writer = Writer();
  ASSERT_OK(old_writer.Write(0, Bytes(512, 1)));
  ASSERT_OK(old_writer.Drain());
  Region new_writer = Writer();
  ASSERT_OK(new_writer.Write(512, Bytes(512, 2)));

  ASSERT_OK(old_writer.Write(0, Bytes(512, 3)));
  const absl::Status fenced = old_writer.Drain();
  EXPECT_EQ(fenced.code(), absl::StatusCode::kAborted) << fenced;
  EXPECT_EQ(old_writer.Write(0, Bytes(512, 3)), fenced);
  ASSERT_OK(new_writer.Drain());
  EXPECT_TRUE(HasPattern(Contents({0, 512}), 1));
  EXPECT_TRUE(HasPattern(Contents({512, 512}), 2));
}

TEST_P(PathTest, RevocationLeavesMemoryUntouched) {
  Start({.keyed = true, .allow_cleartext_rdma = true});
  Region region = Writer(/*key=*/1);
  ASSERT_OK(region.Write(0, Bytes(4096, 1)));
  ASSERT_OK(region.Drain());
  ASSERT_EQ(Ask(kLabRevoke), "OK");

  ASSERT_OK(region.Write(0, Bytes(4096, 2)));
  const absl::Status revoked = region.Drain();
  EXPECT_EQ(revoked.code(), absl::StatusCode::kPermissionDenied) << revoked;
  EXPECT_TRUE(HasPattern(apps::AsBytes(Ask(kLabPeek)), 1));
}

TEST_P(PathTest, CountersShowHowADrainTravels) {
  pm::OpenOptions options = Options(GetParam());
  options.timeout = std::chrono::minutes(5);  // No pause of the guest's may prompt a call.
  Region region = Must(Open(options));
  const pm::RegionStats before = region.stats();
  const pm::ServiceStats served_before = ServiceStats();
  const uint64_t packets_before = PacketsSentByRdma();
  const bool native = GetParam() == Path::kNative;

  if (native) Ask(kLabFreeze);
  ASSERT_OK(region.Write(0, Bytes(256, 1)));
  ASSERT_OK(region.Drain());
  EXPECT_TRUE(HasPattern(apps::AsBytes(Ask(kLabPeek)).first(256), 1));
  Ask(kLabThaw);

  const pm::RegionStats after = region.stats();
  const pm::ServiceStats served = ServiceStats();
  EXPECT_EQ(after.rdma_writes - before.rdma_writes, GetParam() != Path::kRpc);
  EXPECT_EQ(after.rdma_reads - before.rdma_reads, GetParam() == Path::kOneSided);
  EXPECT_EQ(after.rdma_flushes - before.rdma_flushes, native);
  EXPECT_EQ(after.calls - before.calls, !native);
  EXPECT_EQ(served.requests - served_before.requests, !native);
  EXPECT_EQ(served.drains - served_before.drains, !native);
  // The WRITE, and then the READ, or the FLUSH and the empty WRITE that follows it on Soft-RoCE.
  EXPECT_EQ(PacketsSentByRdma() - packets_before >= (native ? 3 : 2), GetParam() != Path::kRpc);
}

TEST_P(PathTest, UnverifiedAppendTakesAtMostOneCall) {
  pm::OpenOptions options = Options(GetParam());
  options.timeout = std::chrono::minutes(5);
  pm::Log log = Must(pm::Log::Open(Must(Open(options)), {.verify = false}));
  ASSERT_OK(log.Append("makes it a log").status());
  const pm::RegionStats before = log.region().stats();
  ASSERT_OK(log.Append("record").status());
  const pm::RegionStats after = log.region().stats();
  const bool native = GetParam() == Path::kNative;
  EXPECT_EQ(after.calls - before.calls, native ? 0 : 1);
  EXPECT_EQ(after.rdma_flushes - before.rdma_flushes, native ? 2 : 0);
}

INSTANTIATE_TEST_SUITE_P(Paths, PathTest, ::testing::ValuesIn(PathsOfThisBuild()),
                         [](const ::testing::TestParamInfo<Path>& test) {
                           std::string name = NameOf(test.param);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace flit::testing
