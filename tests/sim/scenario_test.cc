// Checks the guarantees in simulations with random calls and faults.
#include "flit/tests/sim/scenario.h"

#include <cstdio>

#include "flit/tests/effort.h"
#include "gtest/gtest.h"

namespace flit::testing {
namespace {

constexpr uint64_t kSeeds = kSanitized ? 300 : 500;

TEST(Scenario, GuaranteesHoldUnderRandomFaults) {
  std::printf("seeds 1 to %d; replay one with: tools/soak sim SEED 1\n", static_cast<int>(kSeeds));
  ScenarioResult total;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const ScenarioResult result = RunScenario(seed);
    ASSERT_EQ(result.violation, "") << "seed " << seed;
    total.calls += result.calls;
    total.succeeded += result.succeeded;
    total.did_not_run += result.did_not_run;
    total.retransmits += result.retransmits;
    total.streams_finished += result.streams_finished;
    total.nonces += result.nonces;
    total.bulk_calls += result.bulk_calls;
    total.rdma_bytes += result.rdma_bytes;
    total.rdma_evictions += result.rdma_evictions;
    total.rdma_failures += result.rdma_failures;
    total.rail_failures += result.rail_failures;
  }
  // These confirm that the calls and the faults really happened.
  EXPECT_GE(total.calls, kSeeds * 1000);
  EXPECT_GT(total.succeeded, total.calls / 2);
  EXPECT_GT(total.did_not_run, total.calls / 50);
  EXPECT_GT(total.retransmits, total.calls / 50);
  EXPECT_GT(total.streams_finished, kSeeds * 5);
  EXPECT_GT(total.nonces, total.calls / 4);
  EXPECT_GT(total.bulk_calls, total.calls / 200);
  EXPECT_GT(total.rdma_bytes, total.calls * 50);
  EXPECT_GT(total.rdma_evictions, kSeeds / 4);
  EXPECT_GT(total.rdma_failures, kSeeds / 4);
  EXPECT_GT(total.rail_failures, kSeeds);
}

TEST(Scenario, StreamsKeepTheirGuaranteesUnderRandomFaults) {
  constexpr uint64_t kShortSeeds = kSanitized ? 500 : 5000;
  std::printf("seeds 1 to %d; replay one with: tools/soak streams SEED 1\n",
              static_cast<int>(kShortSeeds));
  ScenarioResult total;
  for (uint64_t seed = 1; seed <= kShortSeeds; ++seed) {
    const ScenarioResult result = RunScenario(seed, Story::kShort);
    ASSERT_EQ(result.violation, "") << "seed " << seed;
    total.streams += result.streams;
    total.streams_finished += result.streams_finished;
    total.stream_messages += result.stream_messages;
  }
  EXPECT_GT(total.streams, kShortSeeds * 3);
  EXPECT_GT(total.streams_finished, total.streams / 3);
  EXPECT_LT(total.streams_finished, total.streams * 9 / 10);
  EXPECT_GT(total.stream_messages, total.streams * 10);
}

TEST(Scenario, GuaranteesHoldInFloodsOfSmallCalls) {
  for (uint64_t seed = 1; seed <= (kSanitized ? 1 : 8); ++seed) {
    const ScenarioResult result = RunScenario(seed, Story::kFlood);
    ASSERT_EQ(result.violation, "") << "replay it with: tools/soak flood " << seed << " 1";
    EXPECT_GT(result.succeeded, 0);
    EXPECT_GT(result.retransmits, 0);
  }
}

// One forged Reset comes on a rail that is cut, just after its session has opened.
TEST(Scenario, AForgedResetDoesNotMakeARailSeemToBeAnotherEndpoints) {
  EXPECT_EQ(RunScenario(571'464, Story::kShort).violation, "");
}

// The push comes four seconds after its stream has ended.
TEST(Scenario, ALatePushLeavesNothingHeld) {
  EXPECT_EQ(RunScenario(709'341, Story::kShort).violation, "");
}

TEST(Scenario, ASeedReplaysExactly) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    const uint64_t history = RunScenario(seed).history;
    EXPECT_NE(RunScenario(seed + 1).history, history) << "seed " << seed;
    EXPECT_EQ(RunScenario(seed).history, history) << "seed " << seed;
  }
}

}  // namespace
}  // namespace flit::testing
