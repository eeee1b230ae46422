#include <gtest/gtest.h>

#include <chrono>

#include "flit/apps/common/child_process.h"
#include "flit/apps/common/report.h"

namespace flit::apps {
namespace {

TEST(ErpcEcho, ComparesBothApisBetweenTwoProcesses) {
  for (const char* transport : {"udp", "dpdk"}) {
    const auto run =
        ChildProcess::Start({"apps/erpc_echo/flit-erpc-echo", "compare", "--json", "--transport",
                             transport, "--slices", "2", "--slice-calls", "500"});
    ASSERT_TRUE(run.ok()) << run.status();
    ASSERT_EQ((*run)->Wait(std::chrono::minutes(2)), absl::OkStatus()) << transport;
    const absl::StatusOr<Report> report = Report::FromJson((*run)->output());
    ASSERT_TRUE(report.ok()) << report.status();
    EXPECT_GT(report->Number("ratio_to_native").value_or(0), 0) << transport;
  }
}

}  // namespace
}  // namespace flit::apps
