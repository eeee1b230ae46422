// Every expected value is worked out by hand from the published formulas.
#include "flit/cc/timely.h"

#include "flit/cc/rate_control.h"
#include "flit/cc/rtt_estimator.h"
#include "gtest/gtest.h"

namespace flit::cc {
namespace {

using namespace std::chrono_literals;

constexpr Thresholds kThresholds = {50us, 500us};
constexpr TimelyParameters kOriginal = {.gradient_unit = 20us,
                                        .smoothing = 0.875,
                                        .decrease = 0.8,
                                        .high_decrease = 0.8,
                                        .hyperactive_after = 5,
                                        .hyperactive_factor = 5,
                                        .fairness_patch = false};
constexpr TimelyParameters kPatched = {.gradient_unit = 20us,
                                       .smoothing = 0.875,
                                       .decrease = 0.008,
                                       .high_decrease = 0.8,
                                       .hyperactive_after = 5,
                                       .hyperactive_factor = 5,
                                       .fairness_patch = true};

// From a rate of 1,000, with a step of 10.
double Next(const TimelyParameters& parameters, Duration previous, Duration rtt) {
  Timely timely(parameters);
  timely.Observe(previous);
  return timely.NextRate(1000, rtt, kThresholds, 10);
}

TEST(Timely, AddsAStepBelowTheLowThresholdWhateverTheGradient) {
  EXPECT_DOUBLE_EQ(Next(kOriginal, 5us, 49us), 1010);
  EXPECT_DOUBLE_EQ(Next(kPatched, 5us, 49us), 1010);
}

TEST(Timely, CutsInProportionAboveTheHighThresholdButAtMostByHalf) {
  EXPECT_NEAR(Next(kOriginal, 900us, 800us), 700, 1e-9);  // 1 - 0.8 (1 - 500/800)
  EXPECT_NEAR(Next(kPatched, 900us, 625us), 840, 1e-9);   // 1 - 0.8 (1 - 500/625)
  EXPECT_DOUBLE_EQ(Next(kOriginal, 900us, 50ms), 500);
}

TEST(Timely, FollowsTheSmoothedGradientInBetween) {
  EXPECT_DOUBLE_EQ(Next(kOriginal, 100us, 100us), 1010);
  Timely timely(kOriginal);
  timely.Observe(100us);
  // d = 0.875 * 4 = 3.5 and g = 0.175; then d = 0.125 * 3.5 = 0.4375 and g = 0.021875.
  EXPECT_NEAR(timely.NextRate(1000, 104us, kThresholds, 10), 860, 1e-9);
  EXPECT_NEAR(timely.NextRate(1000, 104us, kThresholds, 10), 982.5, 1e-9);
}

TEST(Timely, TakesFiveStepsAfterFiveFallingSamples) {
  Timely timely(kOriginal);
  timely.Observe(200us);
  for (const Duration rtt : {190us, 180us, 170us, 160us}) {
    EXPECT_DOUBLE_EQ(timely.NextRate(1000, rtt, kThresholds, 10), 1010);
  }
  EXPECT_DOUBLE_EQ(timely.NextRate(1000, 150us, kThresholds, 10), 1050);
  EXPECT_DOUBLE_EQ(timely.NextRate(1000, 140us, kThresholds, 10), 1050);
  EXPECT_DOUBLE_EQ(timely.NextRate(1000, 140us, kThresholds, 10), 1010);
}

TEST(Timely, PatchBlendsTheStepWithACutThatGrowsWithTheQueue) {
  EXPECT_NEAR(Next(kPatched, 150us, 150us), 997, 1e-9);    // w = 0.5, e = 2
  EXPECT_NEAR(Next(kPatched, 146us, 150us), 987.9, 1e-9);  // w = 0.85
  EXPECT_NEAR(Next(kPatched, 100us, 150us), 984, 1e-9);    // w = 1
  EXPECT_NEAR(Next(kPatched, 200us, 150us), 1010, 1e-9);   // w = 0
}

TEST(Timely, OnlyThePatchBringsUnequalRatesTogether) {
  const auto settle = [](const TimelyParameters& parameters, double rate) {
    Timely timely(parameters);
    timely.Observe(150us);
    for (int i = 0; i < 2000; ++i) rate = timely.NextRate(rate, 150us, kThresholds, 10);
    return rate;
  };
  EXPECT_NEAR(settle(kPatched, 100), 625, 0.01);  // The fixed point: 10 / (0.008 * 2).
  EXPECT_NEAR(settle(kPatched, 5000), 625, 0.01);
  EXPECT_DOUBLE_EQ(settle(kOriginal, 5000) - settle(kOriginal, 100), 4900);
}

class Rounds : public ::testing::Test {
 protected:
  // A millisecond in which a megabyte is delivered: 1e9 bytes a second.
  double Round(Duration delay, uint32_t lost = 0, Duration base_rtt = 5us) {
    for (int i = 0; i < 250; ++i) control_.OnSentPacketArrived(4000);
    control_.OnLoss(lost);
    now_ += 1ms;
    control_.OnSample({now_ - 1ms, delay, base_rtt, 4000}, now_);
    return control_.rate();
  }

  const RateParameters parameters_ = {kPatched, kThresholds, 3, 10, 1e4, 1e5, 0.03, true};
  Instant now_{1h};
  RateControl control_{parameters_, 1s, now_};
};

TEST_F(Rounds, OneSlowRoundIsAPauseAndTwoAreCongestion) {
  EXPECT_EQ(Round(10us), kUnlimitedRate);
  EXPECT_EQ(Round(900us), kUnlimitedRate);
  EXPECT_EQ(Round(10us), kUnlimitedRate);
  EXPECT_EQ(Round(625us), kUnlimitedRate);
  EXPECT_NEAR(Round(625us), 0.84e9, 1) << "from the rate that was being delivered";
}

TEST_F(Rounds, PreviousSampleStaysFreshDuringTheBypass) {
  Round(10us);
  Round(100us);
  // With no gradient w = 0.5, and e = 1. Measured from a stale 10 us, w would be 1.
  EXPECT_NEAR(Round(100us), 1e9 * (1 - 0.004) + 0.5e4, 1);
}

TEST_F(Rounds, CutsAtMostOncePerRoundTrip) {
  Round(625us);
  const double rate = Round(625us);
  // Packets that left before the cut cannot show its effect.
  for (int i = 1; i < 100; ++i) control_.OnSample({now_ - 1us, 625us, 5us, 4000}, now_ + i * 6us);
  EXPECT_EQ(control_.rate(), rate);
}

TEST_F(Rounds, TheLimitIsLiftedOnlyAfterItHasLimitedNothingForSomeRounds) {
  Round(625us);
  Round(625us);
  while (control_.rate() <= 2e9) Round(5us);
  for (int i = 1; i < 15; ++i) EXPECT_LT(Round(5us), 3e9);
  EXPECT_EQ(Round(5us), kUnlimitedRate);
}

TEST_F(Rounds, ALongQueueCutsFromTheDeliveredRate) {
  Round(625us);
  Round(625us);
  while (control_.rate() <= 2e9) Round(5us);
  Round(625us);
  EXPECT_NEAR(Round(625us), 0.84e9, 1);
}

TEST_F(Rounds, ThresholdsRiseWithTheBaseRtt) {
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Round(800us, 0, 300us), kUnlimitedRate);
  EXPECT_EQ(control_.thresholds().low, 900us);
  EXPECT_EQ(control_.thresholds().high, 3ms);
}

TEST_F(Rounds, APathThatHasBecomeLongerIsNotThrottledForGood) {
  Round(20us, 0, 20us);
  for (int i = 0; i < 400; ++i) Round(1ms, 0, 1ms);
  EXPECT_LT(control_.rate(), 1e6);
  for (int i = 0; i < 1500; ++i) Round(1ms, 0, 1ms);
  EXPECT_TRUE(control_.unlimited());
  EXPECT_EQ(control_.thresholds().low, 3ms);
}

TEST_F(Rounds, AQueueThatDrainsAtTheWholeSecondIsNotTakenForALongerPath) {
  Round(20us, 0, 20us);
  for (int i = 0; i < 20'000; ++i) {
    const Duration rtt = now_.time_since_epoch() % 1s == 5ms ? 20us : 200us;
    Round(rtt, 0, rtt);
  }
  EXPECT_EQ(control_.thresholds().low, 60us);
}

TEST_F(Rounds, HeavyLossCutsTheRateDownToTheFloorAndCalmLiftsItAgain) {
  EXPECT_EQ(Round(5us, 1), kUnlimitedRate) << "a stray loss, with no queue";
  EXPECT_NEAR(Round(20us, 1), 0.97e9, 1) << "with a queue";
  for (int i = 0; i < 30; ++i) Round(5us, 100);
  EXPECT_EQ(control_.rate(), 1e5);
  for (int i = 0; i < 300; ++i) Round(5us);
  EXPECT_TRUE(control_.unlimited());
}

TEST_F(Rounds, LossThatGoesOnAtALowerRateWithNoQueueIsExcused) {
  for (int i = 0; i < 100; ++i) Round(16us, 12, 16us);
  EXPECT_TRUE(control_.unlimited());
  for (int i = 0; i < 500; ++i) Round(100us, 12, 100us);
  EXPECT_EQ(control_.rate(), 1e5) << "with a queue, the loss is congestion";
}

TEST_F(Rounds, LossThatStopsAtALowerRateIsNot) {
  for (int i = 0; i < 500; ++i) {
    Round(16us, control_.rate() > 0.9e9 ? 12 : 0, 16us);
    ASSERT_FALSE(control_.unlimited()) << i;
  }
}

TEST_F(Rounds, ACutForAPacketThatWasOnlyLateIsUndone) {
  EXPECT_LT(Round(20us, 5), 1e9);
  control_.OnFalseLoss(now_);
  EXPECT_TRUE(control_.unlimited());
}

TEST(RttEstimator, UsesTheGainsOfRfc6298) {
  RttEstimator rtt;
  rtt.AddSample(80us);
  EXPECT_EQ(rtt.Timeout(), 240us);
  rtt.AddSample(160us);
  EXPECT_EQ(rtt.smoothed(), 90us);
  EXPECT_EQ(rtt.Timeout(), 290us);  // The variation is now 50.
  EXPECT_EQ(rtt.minimum(), 80us);
}

}  // namespace
}  // namespace flit::cc
