// The incast runs in virtual time, so its figures are the same on every machine.
#include "flit/apps/bench/incast/incast.h"

#include <algorithm>
#include <string>

#include "flit/tests/effort.h"
#include "gtest/gtest.h"

namespace flit::bench {
namespace {

using namespace std::chrono_literals;

IncastResult Simulate(IncastOptions options) {
  // Less memory than the default, for the sanitizers' sake.
  options.call_bytes = std::min<uint64_t>(options.call_bytes, 1 << 20);
  IncastResult result = SimulateIncast(options, [](double) { return absl::OkStatus(); }).value();
  EXPECT_EQ(result.first_failure, absl::OkStatus());
  return result;
}

TEST(Incast, CreditsKeepTheLinkFullTheQueueShortAndTheSharesEqual) {
  for (const bool replies : {false, true}) {
    for (const uint64_t senders : {20, 50, 100}) {
      SCOPED_TRACE(std::to_string(senders) + (replies ? " replies" : " requests"));
      const IncastResult result =
          Simulate({.senders = senders, .replies = replies, .duration = 30ms});
      EXPECT_GE(result.link_utilization, 0.95);
      EXPECT_LE(result.rtts.Percentile(0.99), senders == 100 ? 50us : 100us);
      EXPECT_GE(result.fairness, 0.9);
      EXPECT_EQ(result.drops, 0);
    }
  }
}

constexpr uint64_t kCrowd = testing::kSanitized ? 100 : 1000;

TEST(Incast, AThousandSendersOverflowTheSwitchOnlyWithoutCongestionControl) {
  for (const bool replies : {false, true}) {
    const IncastResult result =
        Simulate({.senders = kCrowd, .replies = replies, .duration = 150ms});
    EXPECT_GE(result.link_utilization, 0.95);
    EXPECT_LE(result.rtts.Percentile(0.99), 250us);
    EXPECT_EQ(result.drops, 0);
  }
  EXPECT_GT(Simulate({.senders = 1000, .congestion_control = false, .duration = 10ms}).drops, 0);
}

TEST(Incast, CallsSmallerThanASessionsCreditAreBoundedToo) {
  for (const bool replies : {false, true}) {
    const IncastResult result =
        Simulate({.senders = kCrowd, .replies = replies, .call_bytes = 64 << 10, .duration = 60ms});
    EXPECT_GE(result.link_utilization, 0.85) << replies;
    EXPECT_EQ(result.drops, 0) << replies;
  }
}

TEST(Incast, TimelyAloneShortensTheDumbbellsQueue) {
  for (const uint64_t senders : {20, 50}) {
    SCOPED_TRACE(senders);
    const IncastResult on = Simulate({.senders = senders, .dumbbell = true, .duration = 90ms});
    const IncastResult off = Simulate(
        {.senders = senders, .congestion_control = false, .dumbbell = true, .duration = 15ms});
    EXPECT_GE(on.link_utilization, 0.85);
    EXPECT_LE(on.rtts.Percentile(0.5), off.rtts.Percentile(0.5) / 3);
    EXPECT_GE(on.fairness, 0.9);
  }
}

TEST(Incast, LossInAShallowBufferIsNotTakenForRandom) {
  for (const uint64_t buffer : {40 << 10, 100 << 10}) {
    const IncastResult result =
        Simulate({.dumbbell = true, .buffer_bytes = buffer, .duration = 90ms});
    EXPECT_GE(result.link_utilization, 0.95);
    EXPECT_LE(result.drops, 2100) << "3% of the packets";
    EXPECT_GE(result.fairness, 0.9);
  }
}

TEST(Incast, MarksTakeThePlaceOfDropsAndDelay) {
  for (const uint64_t senders : {4, 20}) {
    const IncastResult result = Simulate({.senders = senders,
                                          .dumbbell = true,
                                          .buffer_bytes = 200 << 10,
                                          .mark_above_bytes = 30 << 10,
                                          .duration = 90ms});
    EXPECT_GE(result.link_utilization, 0.93);
    EXPECT_LE(result.rtts.Percentile(0.99), 35us);
    EXPECT_LE(result.drops, 50);
    EXPECT_GE(result.fairness, 0.95);
  }
}

// Were it taken for one, the thresholds would triple every second, and the queue with them.
TEST(Incast, AStandingQueueIsNeverTakenForALongerPath) {
  const IncastResult result = Simulate(
      {.senders = 10, .dumbbell = true, .link_gbps = 1, .base_rtt = 100us, .duration = 6s});
  EXPECT_GE(result.link_utilization, 0.95);
  EXPECT_LE(result.rtts.Percentile(0.99), 800us);
}

TEST(Incast, JainIndex) {
  EXPECT_DOUBLE_EQ(JainIndex({2, 2, 2, 2}), 1);
  EXPECT_DOUBLE_EQ(JainIndex({8, 0, 0, 0}), 0.25);
  EXPECT_DOUBLE_EQ(JainIndex({1, 3}), 0.8);
}

}  // namespace
}  // namespace flit::bench
