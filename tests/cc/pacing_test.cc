// Tests the timing wheel, the pacer and the credit budget.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "flit/cc/credit_budget.h"
#include "flit/cc/pacer.h"
#include "flit/cc/timing_wheel.h"
#include "flit/tests/sim/dice.h"
#include "gtest/gtest.h"

namespace flit::cc {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart(1h);

struct Tracked : TimingWheel::Entry {
  Instant wanted = Instant::max();
};

// Schedules, moves and removes entries at random, near and far beyond the horizon, while time
// creeps, follows NextRelease or leaps.
TEST(TimingWheel, NeverReleasesEarlyAndNeverLosesAnEntry) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    flit::testing::Dice dice(seed);
    TimingWheel wheel;
    std::array<Tracked, 50> entries;
    Instant now = kStart + Duration(dice.Below(10'000'000));
    for (int step = 0; step < 2000; ++step) {
      Tracked& entry = entries[dice.Below(entries.size())];
      if (dice.Chance(0.1)) {
        wheel.Remove(entry);
        entry.wanted = Instant::max();
      } else if (dice.Chance(0.7)) {
        entry.wanted = now + Duration(dice.Scale(100'000'000));
        wheel.Schedule(entry, entry.wanted, now);
      }
      const Instant first = std::ranges::min_element(entries, {}, &Tracked::wanted)->wanted;
      ASSERT_EQ(wheel.empty(), first == Instant::max());
      if (!wheel.empty()) {
        ASSERT_LT(wheel.NextRelease() - TimingWheel::kTick, first) << "a sleeper would be late";
      }
      const bool follow = !wheel.empty() && dice.Chance(0.3);
      now = follow ? std::max(now, wheel.NextRelease()) : now + Duration(dice.Scale(20'000'000));
      if (dice.Chance(0.2)) continue;

      while (auto* released = static_cast<Tracked*>(wheel.Release(now))) {
        ASSERT_LE(std::exchange(released->wanted, Instant::max()), now) << "early, or twice";
      }
      for (const Tracked& waiting : entries) {
        ASSERT_EQ(waiting.scheduled(), waiting.wanted != Instant::max());
        ASSERT_GT(waiting.wanted, now - TimingWheel::kTick) << "overdue";
      }
    }
  }
}

TEST(TimingWheel, ReleasesEntriesOfOneSlotInTheOrderTheyCame) {
  TimingWheel wheel;
  std::array<Tracked, 3> entries;
  for (Tracked& entry : entries) wheel.Schedule(entry, kStart + 5us, kStart);
  for (Tracked& entry : entries) EXPECT_EQ(wheel.Release(kStart + 7us), &entry);
}

// Bytes that a greedy sender gets through a lane in a second, woken whenever the pacer asks.
double GreedyBytes(double rate, uint32_t packet, Duration lateness) {
  Pacer pacer;
  double bytes = 0;
  for (Instant now = kStart; now < kStart + 1s; now = pacer.wake_at() + lateness) {
    pacer.BeginBurst(now, 25us);
    for (; pacer.Allows(Pacer::kPieces); bytes += packet)
      pacer.Charge(Pacer::kPieces, packet, rate);
  }
  return bytes;
}

TEST(Pacer, HoldsAnyRateEvenWhenWokenLate) {
  for (const double rate : {2e4, 1e6, 3e9}) {
    for (const Duration lateness : {0us, 100us}) {
      EXPECT_NEAR(GreedyBytes(rate, 4000, lateness), rate, 0.002 * rate + 4000) << rate;
    }
  }
}

TEST(Pacer, SmallCallsDoNotWaitForPiecesButPiecesPayForThem) {
  Pacer pacer;
  pacer.BeginBurst(kStart, 0us);
  pacer.Charge(Pacer::kPieces, 4000, 1e6);
  EXPECT_TRUE(pacer.Allows(Pacer::kCalls));
  EXPECT_TRUE(pacer.Allows(Pacer::kPulls));
  pacer.ChargeSmall(Pacer::kCalls, 1000, 1e6, /*contended=*/true);
  EXPECT_FALSE(pacer.Allows(Pacer::kPieces));
  EXPECT_NEAR(Seconds(pacer.wake_at() - kStart), 5e-3, 1e-8);
}

TEST(CreditBudget, SharesNeverAddUpToMoreThanTheBudget) {
  for (const size_t senders : {1, 3, 1000, 100'000}) {
    CreditBudget budget(256'000, 100'000);
    std::vector<CreditBudget::Claim> claims(senders);
    for (Instant now = kStart; now < kStart + 50ms; now += 4ms) {
      for (CreditBudget::Claim& claim : claims) budget.Update(claim, true, now);
      EXPECT_EQ(budget.Share(claims[0]), std::min<size_t>(256'000 / senders, 100'000));
    }
  }
}

TEST(CreditBudget, AShareComesBackWhenItsSenderFinishesOrVanishes) {
  CreditBudget budget(300, 300);
  std::array<CreditBudget::Claim, 4> claims;
  for (int i = 0; i < 3; ++i) budget.Update(claims[i], true, kStart);
  budget.Update(claims[3], false, kStart);
  EXPECT_EQ(budget.Share(claims[3]), 0) << "it has never had data waiting";
  EXPECT_EQ(budget.Share(claims[0]), 100);
  budget.Update(claims[1], false, kStart);
  EXPECT_EQ(budget.Share(claims[0]), 150);
  for (const Duration later : {10ms, 20ms}) budget.Update(claims[0], true, kStart + later);
  EXPECT_EQ(budget.Share(claims[0]), 300);
}

}  // namespace
}  // namespace flit::cc
