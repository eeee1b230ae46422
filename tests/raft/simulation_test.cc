// Random faults never break Raft's safety, and the checks notice planted bugs.

#include <cstdio>

#include "flit/tests/apps/seeds.h"
#include "flit/tests/effort.h"
#include "flit/tests/raft/story.h"
#include "gtest/gtest.h"

namespace flit::testing {
namespace {

using Kind = Event::Kind;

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

TEST(Simulation, ASeedReplaysExactly) {
  const auto outline = [](uint64_t seed) {
    const StoryResult result = RunStory(seed);
    std::vector<uint64_t> numbers = {result.leaders, result.crashes, result.torn_tails};
    for (const std::vector<Event>& history : result.histories) {
      for (const Event& event : history) numbers.insert(numbers.end(), {event.value, event.end});
    }
    return numbers;
  };
  for (uint64_t seed = 1; seed <= 30; ++seed) EXPECT_EQ(outline(seed), outline(seed)) << seed;
}

TEST(Simulation, NoticesDisksThatDoNotSync) {
  int caught = 0;
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    if (RunStory(seed, Sabotage::kDisksIgnoreSyncs).violation.starts_with("unsafe")) ++caught;
  }
  std::printf("seeds 1 to 40: %d unsafe\n", caught);
  EXPECT_GE(caught, 5);
}

TEST(Simulation, NoticesWipedNodesThatVote) {
  int caught = 0;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    if (RunStory(seed, Sabotage::kWipedNodesVote).violation.starts_with("unsafe")) ++caught;
  }
  std::printf("seeds 1 to 100: %d unsafe\n", caught);
  EXPECT_GE(caught, 5);
}

// Makes a read give the value of a put that another had replaced before the read began.
bool PlantStaleRead(std::vector<Event>& history) {
  const Event* older = nullptr;
  const Event* newer = nullptr;
  for (Event& event : history) {
    if (event.end == Event::kUnknown) continue;
    if (newer != nullptr && event.kind == Kind::kGet && event.start > newer->end) {
      event.value = older->value;
      return true;
    }
    if (event.kind != Kind::kPut || newer != nullptr) continue;
    if (older == nullptr) {
      older = &event;
    } else if (event.start > older->end) {
      newer = &event;
    }
  }
  return false;
}

TEST(Checker, RejectsAStaleReadPlantedInARealHistory) {
  int planted = 0;
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    for (std::vector<Event>& history : RunStory(seed).histories) {
      if (!PlantStaleRead(history)) continue;
      ++planted;
      EXPECT_FALSE(IsLinearizable(history)) << "seed " << seed;
    }
  }
  EXPECT_GT(planted, 50);
}

// Trying each subset of these writes would never end.
TEST(Checker, DecidesAHistoryWithManyWritesOfUnknownOutcome) {
  std::vector<Event> history;
  for (uint64_t i = 1; i <= 100; ++i)
    history.push_back({.kind = i % 2 == 0 ? Kind::kPut : Kind::kDelete, .value = i, .start = i});
  history.push_back({.value = 50, .start = 101, .end = 102});
  history.push_back({.value = 0, .start = 103, .end = 104});
  EXPECT_TRUE(IsLinearizable(history));
  history.push_back({.value = 50, .start = 105, .end = 106});
  EXPECT_FALSE(IsLinearizable(history));
}

TEST(Checker, AllowsEitherOrderOfOverlapsButOnlyOne) {
  const Event one = {.kind = Kind::kPut, .value = 1, .start = 1, .end = 2};
  const Event two = {.kind = Kind::kPut, .value = 2, .start = 3};
  const auto read = [](uint64_t value, uint64_t start) {
    return Event{.value = value, .start = start, .end = start + 1};
  };
  EXPECT_TRUE(IsLinearizable({one, two, read(1, 4), read(1, 6)}));
  EXPECT_TRUE(IsLinearizable({one, two, read(1, 4), read(2, 6)}));
  EXPECT_FALSE(IsLinearizable({one, two, read(2, 4), read(1, 6)}));
  EXPECT_FALSE(IsLinearizable({one, read(0, 4)}));
  const Event swap = {.kind = Kind::kSwap, .value = 3, .expected = 1, .start = 3, .end = 9};
  EXPECT_TRUE(IsLinearizable({one, swap}));
  EXPECT_FALSE(IsLinearizable({one, swap, swap}));
}

}  // namespace
}  // namespace flit::testing
