// The persistent log, on a simulated network and disk.

#include "flit/tests/pm/rig.h"

namespace flit::testing {
namespace {

using pm::Log;
using ::testing::ElementsAre;

class Logs : public PmRig {
 protected:
  absl::StatusOr<Log> OpenLog(pm::Access access = pm::Access::kReadWrite) {
    return Log::Open(Must(Open({.access = access})));
  }

  static std::vector<std::string> ReadAll(Log& log) {
    std::vector<std::string> records;
    for (pm::LogPage page = {.next = log.begin()};
         !(page = Must(log.Read(page.next, 100))).records.empty();) {
      for (const pm::LogRecord& record : page.records) records.push_back(record.bytes);
    }
    return records;
  }
};

TEST_F(Logs, ABlankRegionBecomesOneAtItsFirstAppendAndAReaderFollows) {
  const SimServer& server = StartServer();
  Log log = Must(OpenLog());
  Log reader = Must(OpenLog(pm::Access::kRead));
  EXPECT_THAT(ReadAll(reader), ElementsAre());
  EXPECT_EQ(server.disk.cached.substr(0, kSize), std::string(kSize, 0));
  const std::string longer(1000, 'x');
  EXPECT_EQ(Must(log.Append("one")), 0);
  EXPECT_EQ(Must(log.Append("")), 16);
  EXPECT_EQ(Must(log.Append(longer)), 24);
  EXPECT_TRUE(server.disk.durable.starts_with("FLITPLOG"));
  EXPECT_THAT(ReadAll(reader), ElementsAre("one", "", longer));
  EXPECT_THAT(reader.Append("no").status(), Is(Code::kPermissionDenied, "only for reading"));
}

TEST_F(Logs, AnAppendIsOneCallAndOneRoundTrip) {
  StartServer(kSize, pm::Durability::kPersistentMemory);
  Log log = Must(OpenLog());
  Must(log.Append("first"));
  Instant start = network_.Now();
  Get(log.region(), 0, 1);
  const Duration round_trip = network_.Now() - start;
  const uint64_t calls = log.region().stats().calls;
  start = network_.Now();
  Must(log.Append("second"));
  EXPECT_LT(network_.Now() - start, round_trip * 3 / 2);
  EXPECT_EQ(log.region().stats().calls, calls + 1);
}

TEST_F(Logs, AppendsThatArriveOneByOneShareSyncs) {
  const SimServer& server = StartServer();
  Log log = Must(OpenLog());
  int appended = 0;
  for (int i = 0; i < 640; ++i) {
    log.Append("record", [&](const absl::StatusOr<uint64_t>& position) {
      EXPECT_EQ(Must(position), 16 * appended++);
    });
    network_.RunFor(std::chrono::microseconds(1));
  }
  Await([&] { return appended == 640; });
  EXPECT_LT(server.service->stats().syncs, 64);
}

TEST_F(Logs, AFullOneRefusesUntilItIsTrimmedAndThenWraps) {
  StartServer(512);
  Log log = Must(OpenLog());
  EXPECT_THAT(log.Append(std::string(441, 'x')).status(),
              Is(Code::kInvalidArgument, "limit of 440"));
  for (char fill = 'a'; fill <= 'z'; ++fill) {
    const std::string record(150, fill);
    const uint64_t first = Must(log.Append(record));
    const uint64_t second = Must(log.Append(record + "!"));
    EXPECT_THAT(log.Append(record).status(), Is(Code::kResourceExhausted, "full"));
    EXPECT_THAT(log.Trim(second + 8), Is(Code::kInvalidArgument, "no intact record"));
    EXPECT_THAT(log.Trim(log.end() + 8), Is(Code::kOutOfRange, "past the end"));
    ASSERT_EQ(log.Trim(second), absl::OkStatus());
    EXPECT_THAT(log.Read(first).status(), Is(Code::kOutOfRange, "trimmed"));
    log = Must(OpenLog());
    EXPECT_THAT(ReadAll(log), ElementsAre(record + "!"));
    ASSERT_EQ(log.Trim(log.end()), absl::OkStatus());
  }
}

TEST_F(Logs, OtherDataIsNeverTakenForBlank) {
  for (const uint64_t offset : {uint64_t{0}, uint64_t{20}, kSize - 1}) {
    pm::Region region = Must(pm::Region::Open(*client_, StartServer().address(), kRegion));
    ASSERT_EQ(Put(region, offset, "x"), absl::OkStatus());
    EXPECT_THAT(Log::Open(std::move(region)).status(),
                Is(Code::kFailedPrecondition, "neither a log nor blank"));
  }
}

TEST_F(Logs, DamageIsReportedAndNeverShortensTheLog) {
  SimServer& server = StartServer();
  Log log = Must(OpenLog());
  Must(log.Append("one"));
  const uint64_t second = Must(log.Append("two"));
  for (const size_t offset : {8, 12, 16, 33, 41}) {
    server.disk.cached[offset] ^= 4;
    EXPECT_THAT(OpenLog(pm::Access::kRead).status(), Is(Code::kDataLoss, "damaged")) << offset;
    server.disk.cached[offset] ^= 4;
  }
  server.disk.cached[server.disk.cached.find("two")] = 'T';
  EXPECT_EQ(Must(log.Read(0)).next, second);
  EXPECT_THAT(log.Read(second).status(), Is(Code::kDataLoss, "position 16"));
}

}  // namespace
}  // namespace flit::testing
