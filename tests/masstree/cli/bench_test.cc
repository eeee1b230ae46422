// `flit-masstree bench`, as a user runs it.

#include "flit/tests/masstree/cli/server_test.h"

namespace flit::testing {
namespace {

const Words kBrief = {"--keys=2000", "--duration=20ms", "--json"};

Process StartAlone(const Words& flags) { return StartProgram(Words{kProgram, "bench"} + flags); }

using Bench = ServerTest;

TEST_F(Bench, RunsEveryWorkloadOnAServerOfItsOwn) {
  for (const std::string workload : {"paper", "get", "a", "b", "c", "e"}) {
    const apps::Report report = ReportOf(
        StartAlone(kBrief + Words{"--workload=" + workload, "--window=200", "--timeout=1m"}));
    EXPECT_EQ(report.Text("workload"), workload);
    EXPECT_GT(report.Number(workload == "e" ? "scan.p99_us" : "get.p99_us"), 0);
  }
}

TEST_F(Bench, RunsBesideAnotherOnSeveralDispatchThreads) {
  Serve({"--threads=2", "--workers=2"});
  Process updates = Start(Words{"bench", "--workload=a", "--value-size=100"} + kBrief);
  Process scans = Start(Words{"bench", "--workload=e"} + kBrief);
  EXPECT_EQ(ReportOf(std::move(updates)).Count("threads"), 2);
  EXPECT_EQ(ReportOf(std::move(scans)).Count("workers"), 2);
  EXPECT_GE(server_->Stop().value().Count("keys"), 2000);
}

TEST_F(Bench, LeavesAUsersStoreAlone) {
  Serve();
  Output({"put", "mine", "kept"});
  Fails(Start(Words{"bench"} + kBrief), 1, "data that bench did not write");
  EXPECT_EQ(Output({"scan"}), "mine\tkept\n");
}

TEST_F(Bench, MeasuresTheTreeAlone) {
  const apps::Report report = ReportOf(StartAlone(kBrief + Words{"--local"}));
  EXPECT_GT(report.Number("ratio_to_btree_map"), 0);
  EXPECT_TRUE(report.Number("bytes_per_entry").has_value());
}

TEST_F(Bench, RefusesWhatItCannotDo) {
  Fails(StartAlone({"--value-size=7"}), 2, "at least 8");
  Fails(StartAlone({"--workload=c", "--scan-length=5"}), 2, "workload with scans");
  Fails(StartAlone({"--local", "--window=5"}), 2, "--window");
  Fails(StartAlone({"--keys=1000000000", "--value-size=1MiB"}), 2, "this machine has");
}

}  // namespace
}  // namespace flit::testing
