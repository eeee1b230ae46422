#include "flit/tests/masstree/transports/tour.h"

#include <csignal>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/harness/listening.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {

void ExpectCommandsWorkOver(const std::string& transport, const std::string& listen) {
  const auto start = [&](const Words& words) {
    return StartProgram(Words{"apps/masstree/cli/flit-masstree"} + words +
                        Words{"--transport", transport});
  };
  // Nobody else is on the network.
  const Process server =
      start({"serve", "--listen", listen, "--threads=2", "--insecure", "--json"});
  const absl::StatusOr<std::string> address = apps::AwaitListening(*server, kProgramPatience);
  ASSERT_EQ(address.status(), absl::OkStatus());
  const auto run = [&](const Words& words) {
    return Succeeds(start(words + Words{"--connect", *address, "--timeout=100s"}));
  };

  // More than a page.
  constexpr int kRows = 5000;
  std::string rows;
  for (int row = 0; row < kRows; ++row) absl::StrAppend(&rows, 10'000 + row, "\t", row, "\n");
  const auto directory = apps::TemporaryDirectory::Create("masstree").value();
  std::ofstream(directory.PathOf("rows")) << rows;
  run({"load", directory.PathOf("rows")});

  std::string many_packets;
  for (int i = 0; many_packets.size() < 20'000; ++i) absl::StrAppend(&many_packets, i, ",");
  run({"put", "large", many_packets});
  EXPECT_TRUE(run({"get", "large"}) == many_packets + "\n");
  run({"delete", "large"});
  EXPECT_TRUE(run({"scan"}) == rows);
  EXPECT_EQ(run({"scan", "10001", "--reverse", "--count=5"}), "10001\t1\n10000\t0\n");

  server->Signal(SIGTERM);
  ASSERT_EQ(server->Wait(kProgramPatience), absl::OkStatus());
  EXPECT_EQ(apps::Report::FromJson(server->output()).value().Count("keys"), kRows);
}

}  // namespace flit::testing
