// The key-value state machine, with its sessions and snapshots.

#include "flit/apps/raft/kv/store.h"

#include "gtest/gtest.h"

namespace flit::raft {
namespace {

constexpr size_t kMostSessions = 100;

class Stores : public ::testing::Test {
 protected:
  Store::Result Apply(const Command& command) { return store_.Apply(++index_, Encode(command)); }
  uint64_t OpenSession(size_t most = kMostSessions) {
    return Apply({.verb = Verb::kOpenSession, .session = 1000, .sequence = most}).session;
  }
  Outcome Put(std::string_view key, std::string_view value) {
    return Apply({.session = session_, .sequence = ++sequence_, .key = key, .value = value})
        .outcome;
  }

  Store store_;
  Index index_ = 0;
  uint64_t sequence_ = 0;
  const uint64_t session_ = OpenSession();
};

TEST_F(Stores, ARepeatedWriteAppliesOnceAndGivesTheSameOutcomeAlsoAfterASnapshot) {
  const Command create = {.verb = Verb::kCreate,
                          .session = session_,
                          .lane = 7,
                          .sequence = 5,
                          .key = "k",
                          .value = "1"};
  EXPECT_EQ(Apply(create).outcome, Outcome::kDone);
  EXPECT_EQ(Put("k", "2"), Outcome::kDone);
  store_.StartSnapshot(1 << 20);
  const std::vector<std::string> pieces = store_.ContinueSnapshot().value();
  store_ = Store();
  ASSERT_TRUE(store_.Load(pieces.at(0)));
  EXPECT_EQ(Apply(create).outcome, Outcome::kDone);
  EXPECT_EQ(Apply({.session = session_, .lane = 7, .sequence = 4, .key = "k"}).outcome,
            Outcome::kSuperseded);
  EXPECT_EQ(*store_.Find("k"), "2");
  EXPECT_FALSE(Store().Load(pieces[0].substr(0, pieces[0].size() - 1)));
}

TEST_F(Stores, TheSessionsUsedLeastRecentlyExpire) {
  const uint64_t idle = OpenSession();
  for (size_t i = 0; i < 2 * kMostSessions; ++i) {
    OpenSession();
    ASSERT_EQ(Put("k", "v"), Outcome::kDone);
    ASSERT_LE(store_.sessions(), kMostSessions);
  }
  EXPECT_EQ(Apply({.session = idle, .sequence = 1, .key = "other"}).outcome,
            Outcome::kSessionExpired);
  EXPECT_EQ(store_.Find("other"), nullptr);
  OpenSession(/*most=*/4);
  EXPECT_EQ(store_.sessions(), 4);
  EXPECT_EQ(Put("k", "v"), Outcome::kDone);
}

TEST_F(Stores, ASnapshotShowsItsStartWhateverIsWrittenMeanwhile) {
  constexpr int kKeys = 5000;
  for (int key = 0; key < kKeys; ++key) Put(std::to_string(key), "old");
  const size_t bytes = store_.bytes();
  store_.StartSnapshot(500);
  std::optional<std::vector<std::string>> pieces;
  int steps = 0;
  for (; !(pieces = store_.ContinueSnapshot()); ++steps) {
    Put(std::to_string(steps * 37 % kKeys), "newer");
    Put("added" + std::to_string(steps), "newer");
  }
  EXPECT_GT(steps, 20);
  Store copy;
  for (const std::string& piece : *pieces) ASSERT_TRUE(copy.Load(piece));
  ASSERT_EQ(copy.keys(), kKeys);
  EXPECT_EQ(copy.bytes(), bytes);
  for (int key = 0; key < kKeys; ++key) ASSERT_EQ(*copy.Find(std::to_string(key)), "old");
}

}  // namespace
}  // namespace flit::raft
