// Units, reports and the queued output of servers.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "flit/apps/cli/line_queue.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/server_output.h"
#include "flit/apps/cli/units.h"
#include "flit/base/descriptor.h"

namespace flit::apps {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

template <typename T>
std::string Why(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

TEST(Units, ReadsSizes) {
  EXPECT_EQ(apps::ParseSize("0").value(), 0u);
  EXPECT_EQ(apps::ParseSize("32").value(), 32u);
  EXPECT_EQ(apps::ParseSize("32B").value(), 32u);
  EXPECT_EQ(apps::ParseSize("4KiB").value(), 4096u);
  EXPECT_EQ(apps::ParseSize("4kB").value(), 4000u);
  EXPECT_EQ(apps::ParseSize("8MB").value(), 8'000'000u);
  EXPECT_EQ(apps::ParseSize("1.5GiB").value(), 3u << 29);
  EXPECT_EQ(apps::ParseSize("18446744073709551615").value(), UINT64_MAX);
}

TEST(Units, SaysWhatIsWrongWithASize) {
  EXPECT_EQ(Why(apps::ParseSize("-1")), "'-1' is negative");
  EXPECT_THAT(Why(apps::ParseSize("18446744073709551616")), HasSubstr("too large"));
  EXPECT_THAT(Why(apps::ParseSize("17179869184GiB")), HasSubstr("too large"));
  EXPECT_THAT(Why(apps::ParseSize(std::string(100, '9'))), HasSubstr("too large"));
  EXPECT_THAT(Why(apps::ParseSize("1.5")), HasSubstr("whole number of bytes"));
  for (const char* text : {"", ".", "KiB", "1.2.3", "4 KiB", "4KiBs", "1e3", "0x10", "+1", "8Mb"}) {
    EXPECT_THAT(Why(apps::ParseSize(text)), HasSubstr("is not a size")) << text;
  }
}

TEST(Units, ReadsTimesOnlyWithAUnit) {
  EXPECT_EQ(apps::ParseTime("500us").value(), 500us);
  EXPECT_EQ(apps::ParseTime("0.25s").value(), 250ms);
  EXPECT_EQ(apps::ParseTime("2m").value(), 120s);
  EXPECT_THAT(Why(apps::ParseTime("2")), HasSubstr("is not a time"));
  EXPECT_THAT(Why(apps::ParseTime("-2s")), HasSubstr("negative"));
  EXPECT_THAT(Why(apps::ParseTime("0.5ns")), HasSubstr("whole number"));
  EXPECT_THAT(Why(apps::ParseTime("9999999h")), HasSubstr("too large"));
}

TEST(Units, ReadsCountsAndProbabilities) {
  EXPECT_EQ(apps::ParseCount("010").value(), 10u);
  EXPECT_FALSE(apps::ParseCount("1.5").ok());
  EXPECT_FALSE(apps::ParseCount("1KB").ok());
  EXPECT_EQ(apps::ParseProbability("0.05").value(), 0.05);
  EXPECT_EQ(apps::ParseProbability("1e-3").value(), 0.001);
  for (const char* text : {"", "nan", "inf", "1.01", "-0.1", "5%"}) {
    EXPECT_FALSE(apps::ParseProbability(text).ok()) << text;
  }
}

TEST(Units, ReadsBackWhatItFormats) {
  EXPECT_EQ(apps::FormatSize(8 << 20), "8MiB");
  for (const uint64_t size : {0, 1, 1000, 1024, 1025, 1 << 30}) {
    EXPECT_EQ(apps::ParseSize(apps::FormatSize(size)).value(), size);
  }
  for (const Duration time : {0ns, 1ns, Duration(1500us), Duration(90s)}) {
    EXPECT_EQ(apps::ParseTime(apps::FormatTime(time)).value(), time);
  }
}

TEST(Report, JsonIsNestedAndValidWhateverTheText) {
  Report floor;
  floor.Set("gbps", 1.5);
  Report report;
  report.Set("name", "a\"b\n\xff");
  report.Set("calls", UINT64_MAX);
  report.Set("ratio", std::nan(""));
  report.Nest("floor", floor);
  EXPECT_EQ(report.ToJson(),
            "{\"name\":\"a\\\"b\\n\uFFFD\",\"calls\":18446744073709551615,"
            "\"floor\":{\"gbps\":1.5}}\n");
  EXPECT_EQ(Report::FromJson(report.ToJson()).value().ToJson(), report.ToJson());
  EXPECT_EQ(report.ToText(),
            "name        a\"b\\x0a\\xff\ncalls       18446744073709551615\nfloor.gbps  1.500\n");
  EXPECT_FALSE(Report::FromJson("{} {}").ok());
}

std::string ReadWaiting(const internal::UniqueFd& pipe) {
  std::string text(1000, 0);
  text.resize(std::max<ssize_t>(read(pipe.get(), text.data(), text.size()), 0));
  return text;
}

TEST(LineQueue, SaysHowManyLinesDidNotFitOrWereRefused) {
  int ends[2];
  ASSERT_EQ(pipe2(ends, O_NONBLOCK), 0);
  const internal::UniqueFd reader(ends[0]), writer(ends[1]);
  const internal::UniqueFd target(dup(writer.get()));
  apps::LineQueue queue(target.get(), /*most_bytes=*/10);
  queue.Add("zero\n");
  EXPECT_FALSE(queue.Drain(0s));
  queue.WriteNext();
  EXPECT_TRUE(queue.Drain(0s));
  for (const char* const line : {"one\n", "two\n", "three\n", "\n"}) queue.Add(line);
  queue.WriteNext();
  EXPECT_EQ(ReadWaiting(reader), "zero\none\ntwo\ndropped 2 lines that could not be written\n");
  EXPECT_FALSE(queue.Drain(0s));

  dup2(internal::UniqueFd(open("/dev/full", O_WRONLY)).get(), target.get());
  for (int i = 0; i < 3; ++i) {
    queue.Add("lost\n");
    queue.WriteNext();
  }
  dup2(writer.get(), target.get());
  queue.Add("back\n");
  queue.WriteNext();
  EXPECT_EQ(ReadWaiting(reader), "dropped 3 lines that could not be written\nback\n");
}

TEST(ServerOutputDeathTest, TheLineBeforeAnAbortIsWritten) {
  const auto fail = [] {
    if (apps::QueueOutput().ok()) std::fputs("the cause\n", stderr);
    std::abort();
  };
  EXPECT_EXIT(fail(), ::testing::KilledBySignal(SIGABRT), "the cause");
}

}  // namespace
}  // namespace flit::apps
