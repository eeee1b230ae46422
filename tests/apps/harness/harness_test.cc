// Histograms and child processes.

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "flit/apps/harness/child_process.h"
#include "flit/apps/harness/histogram.h"

namespace flit::apps {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr uint64_t kSeed = 20'240'607;

TEST(Histogram, PercentilesAreWithinOnePercentAtEveryScale) {
  SCOPED_TRACE("seed " + std::to_string(kSeed));
  std::mt19937_64 random(kSeed);
  std::vector<int64_t> times(20'000);
  Histogram halves[2];
  for (size_t i = 0; i < times.size(); ++i) {
    times[i] = static_cast<int64_t>(random() >> (1 + i % 63));
    halves[i % 2].Record(Duration(times[i]));
  }
  halves[0].Merge(halves[1]);
  std::ranges::sort(times);
  ASSERT_EQ(halves[0].count(), times.size());
  for (size_t rank = 1; rank <= times.size(); rank += 7) {
    const auto exact = static_cast<double>(times[rank - 1]);
    const double fraction = (static_cast<double>(rank) - 0.5) / static_cast<double>(times.size());
    ASSERT_NEAR(static_cast<double>(halves[0].Percentile(fraction).count()), exact, exact / 100);
  }
}

TEST(Histogram, TakesExtremes) {
  Histogram histogram;
  EXPECT_EQ(histogram.Percentile(0.5), 0ns);
  histogram.Record(-5ns);
  histogram.Record(Duration::max());
  EXPECT_EQ(histogram.Percentile(0), 0ns);
  EXPECT_GT(histogram.Percentile(1), Duration::max() / 100 * 99);
}

TEST(ChildProcess, PassesArgumentsUntouched) {
  const auto child = ChildProcess::Start({"/bin/echo", "$HOME; 'x'"}).value();
  EXPECT_TRUE(child->Wait(60s).ok());
  EXPECT_EQ(child->output(), "$HOME; 'x'\n");
}

TEST(ChildProcess, SaysHowItFailed) {
  EXPECT_THAT(ChildProcess::Start({"/no/such/program"}).status().ToString(),
              HasSubstr("No such file"));
  const auto failing = ChildProcess::Start({"/bin/sh", "-c", "echo a >&2; echo b >&2; exit 3"});
  EXPECT_EQ(failing.value()->Wait(60s).message(), "exited with status 3: b");
  const auto stuck = ChildProcess::Start({"/bin/sleep", "60"}).value();
  EXPECT_TRUE(absl::IsDeadlineExceeded(stuck->Wait(1ms)));
  EXPECT_EQ(stuck->exit_status(), 128 + SIGKILL);
}

}  // namespace
}  // namespace flit::apps
