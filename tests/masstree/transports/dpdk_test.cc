// flit-masstree on DPDK's memif driver.

#include <gmock/gmock.h>

#include "flit/tests/apps/program_checks.h"
#include "flit/tests/masstree/transports/tour.h"

namespace flit::testing {
namespace {

TEST(MasstreeOnDpdk, CommandsWork) { ExpectCommandsWorkOver("dpdk", "127.0.0.1:0"); }

TEST(MasstreeOnDpdk, DemoUsesBothDispatchThreads) {
  EXPECT_THAT(OutputOf({"apps/masstree/cli/flit-masstree", "demo", "--transport=dpdk"}),
              ::testing::HasSubstr("Every claim above was checked."));
}

}  // namespace
}  // namespace flit::testing
