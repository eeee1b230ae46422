// flit-bench and its floor on Soft-RoCE, with its own server process.

#include <gtest/gtest.h>

#include "absl/strings/str_split.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/harness/child_process.h"

namespace flit::apps {
namespace {

Report Bench(const std::string& arguments) {
  const std::vector<std::string> command =
      absl::StrSplit("apps/bench/flit-bench " + arguments + " --transport verbs --json", ' ');
  const std::unique_ptr<ChildProcess> process = ChildProcess::Start(command).value();
  EXPECT_EQ(process->Wait(std::chrono::minutes(3)), absl::OkStatus()) << process->errors();
  return Report::FromJson(process->output()).value_or(Report());
}

TEST(BenchOnVerbs, CallsAndFloorsDeliverEveryByte) {
  for (const char* command :
       {"latency --count 50", "rate --count 2000", "bandwidth --count 3 --size 300KB",
        "bandwidth --count 3 --size 300KB --direction response",
        "latency --count 20 --size 2000 --verbs-device eth0 --verbs-mtu 512"}) {
    SCOPED_TRACE(command);
    const Report report = Bench(std::string(command) + " --floor --verify --timeout 60s");
    EXPECT_GT(report.Count("completed"), 0U);
    EXPECT_EQ(report.Count("handler_runs"), report.Count("completed"));
    EXPECT_GT(report.Count("floor.completed"), 0U);
    EXPECT_EQ(report.Count("floor.corrupt"), 0U);
  }
}

TEST(BenchOnVerbs, FlagsChooseHowLargePayloadsTravel) {
  struct Case {
    std::string flags;
    uint64_t bulk_bytes;
    uint64_t rdma_bytes;
  };
  constexpr uint64_t kAll = 3 * 2'000'000;
  for (const auto& [flags, bulk_bytes, rdma_bytes] :
       std::vector<Case>{{"--bulk --direction response", kAll, kAll},
                         {"--bulk --ud-only", kAll, 0},
                         {"--rendezvous 2MB", 0, 0},
                         {"--rails 2 --rail @rxe0 --rdma-chunk 16KiB", 0, kAll}}) {
    SCOPED_TRACE(flags);
    const Report report = Bench("bandwidth --count 3 --size 2MB --verify --timeout 60s " + flags);
    EXPECT_EQ(report.Count("completed"), 3U);
    EXPECT_EQ(report.Count("bulk_bytes"), bulk_bytes);
    EXPECT_EQ(report.Count("rdma_bytes"), rdma_bytes);
    EXPECT_NE(report.Count("rail_bytes.1"), 0U);
  }
}

}  // namespace
}  // namespace flit::apps
