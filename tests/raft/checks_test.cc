// The simulation replays exactly, and its checks notice sabotage and wrong histories.

#include <cstdio>

#include "flit/tests/raft/story.h"
#include "gtest/gtest.h"

namespace flit::testing {
namespace {

using Kind = Event::Kind;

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
