// The example programs run, and print what the guide says.

#include <gmock/gmock.h>

#include "flit/tests/apps/program_checks.h"

namespace flit::testing {
namespace {

TEST(Examples, ProxyAnswersAfterTwoCancelsTheThirdAndPassesItsDeadlineOn) {
  // The proxy copies only its three prefixes and its reply, with a resend or two, and none of the
  // three million bytes.
  EXPECT_THAT(OutputOf({"apps/examples/example-proxy"}),
              ::testing::MatchesRegex("backend 0 stored 1000000 bytes\n"
                                      "backend 1 stored 1000000 bytes\n"
                                      "backend 2 was cancelled with (30|29|28) minutes left\n"
                                      "the proxy copied [0-9]{1,4} bytes to send\n"));
}

TEST(Examples, ShardsKeepTheirOwnKeys) {
  EXPECT_EQ(OutputOf({"apps/examples/example-shards"}), "shard 0: is=2\nshard 1: a=3 rose=3\n");
}

// tests/rpc/cluster bounds the calls' times, in virtual time.
TEST(Examples, ReplicasAreRestartedAndKilledWithoutAnError) {
  EXPECT_THAT(OutputOf({"apps/examples/example-replicas"}),
              ::testing::MatchesRegex("[1-9][0-9]+ calls, 0 errors, slowest [0-9]+ us\n"));
}

TEST(Examples, BlockStoreKeepsScatteredPagesAndRefusesBadCommands) {
  EXPECT_EQ(OutputOf({"apps/examples/example-blocks"}),
            "write of 512 scattered pages: OK\n"
            "read into one buffer: OK, and the same\n"
            "read past the end: OUT_OF_RANGE: the blocks go past the end of the store\n"
            "read into read-only memory: PERMISSION_DENIED: bulk handle 0 is only for reading\n"
            "4194304 bytes went through handles, 0 of them by RDMA\n");
}

TEST(Examples, EndpointRunsInsideAnEpollLoop) {
  EXPECT_EQ(OutputOf({"apps/examples/example-epoll"}), "TICK 1\nTICK 2\nTICK 3\n");
}

}  // namespace
}  // namespace flit::testing
