// Random faults never break Raft's safety.

#include <cstdio>

#include "flit/tests/apps/seeds.h"
#include "flit/tests/effort.h"
#include "flit/tests/raft/story.h"
#include "gtest/gtest.h"

namespace flit::testing {
namespace {

TEST(Simulations, AreSafeAndLinearizableAndRecover) {
  const Seeds seeds(kSanitized ? 100 : 1000);
  const auto [first, count] = seeds;
  StoryResult total;
  uint64_t operations = 0;
  uint64_t waits = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const StoryResult result = RunStory(seed);
    ASSERT_EQ(result.violation, "") << "FLIT_SEED=" << seed;
    for (const std::vector<Event>& history : result.histories) operations += history.size();
    total.leaders += result.leaders;
    total.crashes += result.crashes;
    total.snapshots_installed += result.snapshots_installed;
    total.torn_tails += result.torn_tails;
    total.losses += result.losses;
    total.rosters += result.rosters;
    total.listings += result.listings;
    total.watched_changes += result.watched_changes;
    waits += result.awaits_consent ? 1 : 0;
  }
  std::printf(
      "seeds %lu to %lu: %lu operations, %lu leaders, %lu crashes, %lu snapshots sent, %lu torn "
      "tails, %lu nodes wiped or damaged, %lu rosters, %lu listings, %lu watched changes, %lu "
      "waits for consent\n",
      first, first + count - 1, operations, total.leaders, total.crashes, total.snapshots_installed,
      total.torn_tails, total.losses, total.rosters, total.listings, total.watched_changes, waits);
  if (!seeds.are_many()) return;
  EXPECT_GT(operations, count * 50);
  EXPECT_GT(total.leaders, count * 3);
  EXPECT_GT(total.snapshots_installed, count / 4);
  EXPECT_GT(total.torn_tails, count / 4);
  EXPECT_GT(total.losses, count);
  EXPECT_GT(total.rosters, count);
  EXPECT_GT(total.listings, count);
  EXPECT_GT(total.watched_changes, count * 5);
  EXPECT_LE(waits, count / 100);
}

}  // namespace
}  // namespace flit::testing
