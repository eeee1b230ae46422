// The random simulation finds bugs that are planted in Raft's core, with no help.

#include <cstdio>

#include "flit/tests/raft/planted/planted_bug.h"
#include "flit/tests/raft/story.h"
#include "gtest/gtest.h"

namespace flit::testing {
namespace {

constexpr uint64_t kMostSeeds = 3000;

class PlantedBug : public ::testing::TestWithParam<const char*> {};

TEST_P(PlantedBug, IsFound) {
  planted_bug = GetParam();
  for (uint64_t seed = 1; seed <= kMostSeeds; ++seed) {
    const std::string violation = RunStory(seed).violation;
    if (!violation.starts_with("unsafe")) continue;
    std::printf("seed %lu: %s\n", seed, violation.c_str());
    planted_bug = {};
    EXPECT_EQ(RunStory(seed).violation, "") << "without the bug";
    return;
  }
  FAIL() << "seeds 1 to " << kMostSeeds << " were safe";
}

INSTANTIATE_TEST_SUITE_P(
    Core, PlantedBug,
    ::testing::Values("CommitsAnOldTermsEntryByCounting", "ChangesBeforeTheLastChangeCommits",
                      "CountsAJoiningNode", "KeepsTheOldQuorum", "ElectsByTheCommittedRoster",
                      "KeepsARosterThatWasReplaced", "DropsTheRosterOfASnapshot"),
    [](const auto& bug) { return bug.param; });

}  // namespace
}  // namespace flit::testing
