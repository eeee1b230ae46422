// The tree under several threads, and the freeing of its memory.

#include <atomic>
#include <latch>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "flit/apps/masstree/tree/census.h"
#include "flit/apps/masstree/tree/tree.h"
#include "flit/tests/apps/seeds.h"
#include "flit/tests/effort.h"
#include "flit/tests/masstree/awkward_keys.h"
#include "gtest/gtest.h"

namespace flit::masstree {
namespace {

using testing::Dice;

constexpr int kWrites = testing::kSanitized ? 20'000 : 300'000;
// More threads than cores, so that some are stopped in mid-operation.
constexpr size_t kWriters = 4;

// Values alternate between fitting in a leaf and not.
std::string ValueFor(size_t index, uint32_t version) {
  const std::array<uint32_t, 2> fields = {static_cast<uint32_t>(index), version};
  const std::string once(reinterpret_cast<const char*>(fields.data()), sizeof(fields));
  return version % 3 == 0 ? once + once : once;
}

uint32_t VersionIn(std::string_view value) {
  uint32_t version = 0;
  if (value.size() >= 8) std::memcpy(&version, value.data() + 4, sizeof(version));
  return version;
}

// Each key has one writer. Some keys are only ever overwritten; those between come and go in runs,
// which splits, empties and removes leaves and layers.
class Melee {
 public:
  Melee(Dice& dice, testing::KeyShape shape, size_t count, size_t one_lasts_in)
      : keys_(AwkwardKeys(dice, shape, count)),
        one_lasts_in_(one_lasts_in),
        versions_(keys_.size()),
        present_(keys_.size()) {
    for (size_t index = 0; index < keys_.size(); ++index) {
      if (Lasts(index)) Put(index);
    }
  }

  void Write(Dice dice, size_t writer) {
    for (int writes = 0; writes < kWrites && !::testing::Test::HasFailure();) {
      const bool erasing = dice.Chance(0.6);
      const size_t first = dice.Below(keys_.size());
      for (size_t step = dice.Scale(keys_.size() + 1); step > 0; --step) {
        const size_t index = (first + step) % keys_.size();
        if (WriterOf(index) != writer) continue;
        erasing && !Lasts(index) ? Erase(index) : Put(index);
        ++writes;
      }
      ++writes;
    }
  }

  void Read(Dice& dice) const {
    const size_t index = dice.Below(keys_.size());
    const std::array<std::string_view, 3> ahead = {keys_[index], keys_.front(), keys_.back()};
    tree_.Prefetch(ahead);
    const uint32_t at_least = versions_[index].load();
    const bool found = tree_.Get(keys_[index], [&](std::string_view value) {
      EXPECT_EQ(value, ValueFor(index, VersionIn(value)));
      EXPECT_GE(VersionIn(value), at_least) << "a stale value";
    });
    EXPECT_TRUE(found || !Lasts(index)) << "a key that was there throughout was not found";
  }

  void Scan(Dice& dice) const {
    const bool reverse = dice.Chance(0.5);
    const ptrdiff_t step = reverse ? -1 : 1;
    auto next = static_cast<ptrdiff_t>(dice.Below(keys_.size()));
    const auto pass_over = [&](std::optional<std::string_view> until) {
      for (; next >= 0 && next < std::ssize(keys_); next += step) {
        if (keys_[next] == until) return true;
        EXPECT_FALSE(Lasts(next)) << "a scan missed a key that was there throughout";
      }
      return false;
    };
    uint64_t left = dice.Scale(500);
    tree_.Scan({.start = keys_[next], .reverse = reverse},
               [&](std::string_view key, std::string_view value) {
                 EXPECT_TRUE(pass_over(key)) << "a scan repeated, misordered or invented a key";
                 EXPECT_EQ(value, ValueFor(next, VersionIn(value)));
                 next += step;
                 if (dice.Chance(0.002)) std::this_thread::yield();
                 return --left > 0;
               });
    if (left > 0) pass_over(std::nullopt);
  }

  void CheckAtRest() {
    const absl::StatusOr<Census> census = TakeCensus(tree_);
    ASSERT_TRUE(census.ok()) << census.status();
    EXPECT_EQ(census->keys, std::ranges::count(present_, 1));
    for (size_t index = 0; index < keys_.size(); ++index) Erase(index);
    EXPECT_EQ(TakeCensus(tree_).value().bytes, kNodeBytes + sizeof(Layer));
    tree_.Collect();
    EXPECT_EQ(tree_.uncollected_bytes(), 0);
  }

 private:
  bool Lasts(size_t index) const { return index % one_lasts_in_ == one_lasts_in_ / 2; }

  // In a large tree, one writer must be able to empty whole leaves.
  size_t WriterOf(size_t index) const { return index / (1 + keys_.size() / 50) % kWriters; }

  void Put(size_t index) {
    const uint32_t version = versions_[index].load() + 1;
    EXPECT_EQ(tree_.Put(keys_[index], ValueFor(index, version)), std::exchange(present_[index], 1));
    versions_[index].store(version);
  }

  void Erase(size_t index) {
    EXPECT_EQ(tree_.Erase(keys_[index]), std::exchange(present_[index], 0));
    versions_[index].fetch_add(1);
  }

  Tree tree_;
  const std::vector<std::string> keys_;
  const size_t one_lasts_in_;
  std::vector<std::atomic<uint32_t>> versions_;  // Of the last write to have returned.
  std::vector<uint8_t> present_;
};

void Fight(Melee& melee, uint64_t seed) {
  std::atomic<size_t> writing = kWriters;
  std::vector<std::jthread> threads;
  for (const bool scans : {false, true, true}) {
    threads.emplace_back([&, scans, dice = Dice(seed * 100 + threads.size())]() mutable {
      do {
        scans ? melee.Scan(dice) : melee.Read(dice);
      } while (writing > 0 && !::testing::Test::HasFailure());
    });
  }
  for (size_t writer = 0; writer < kWriters; ++writer) {
    threads.emplace_back([&, writer] {
      melee.Write(Dice(seed * 100 + 50 + writer), writer);
      --writing;
    });
  }
}

class Races : public ::testing::TestWithParam<testing::KeyShape> {};

TEST_P(Races, LeaveReadersAndScansRight) {
  const uint64_t seed = testing::Seeds(1).first;
  std::printf("FLIT_SEED=%lu\n", seed);
  Dice dice(seed);
  for (const auto& [keys, one_lasts_in] : {std::pair{8, 100}, {100, 45}, {3000, 7}, {3000, 900}}) {
    Melee melee(dice, GetParam(), keys, one_lasts_in);
    Fight(melee, seed);
    melee.CheckAtRest();
  }
}

INSTANTIATE_TEST_SUITE_P(Keys, Races, ::testing::ValuesIn(testing::kKeyShapes));

TEST(Races, OnOneKeyHaveOneWinnerEach) {
  Tree tree;
  const std::array<std::string, 2> keys = {std::string(40, 'k') + "1", std::string(40, 'k') + "2"};
  std::atomic<int64_t> created_less_erased = 0;
  std::vector<std::jthread> threads;
  for (size_t writer = 0; writer < kWriters; ++writer) {
    threads.emplace_back([&, dice = Dice(writer)]() mutable {
      for (int i = 0; i < kWrites; ++i) {
        const std::string& key = keys[dice.Below(keys.size())];
        created_less_erased +=
            dice.Chance(0.4) ? (tree.Put(key, key) ? 0 : 1) : -int{tree.Erase(key)};
      }
    });
  }
  threads.clear();
  EXPECT_EQ(TakeCensus(tree).value().keys, created_less_erased);
}

constexpr size_t kValueBytes = 1000;

// New long keys replace old ones, and values are overwritten. Gives the most that waited to be
// freed.
size_t Churn(Tree& tree, int rounds, const std::string& prefix = "a long shared prefix/") {
  constexpr int kLive = 100;
  const std::string value(kValueBytes, 'v');
  const auto key = [&](int number) { return prefix + std::to_string(number) + "/and a suffix"; };
  size_t most = 0;
  for (int round = 0; round < rounds; ++round) {
    tree.Put(key(round), value);
    tree.Put(key(round), value);
    tree.Erase(key(round - kLive));
    most = std::max(most, tree.uncollected_bytes());
  }
  return most;
}

TEST(Memory, StaysBoundedInASoakBesideAThreadThatSleeps) {
  Tree tree;
  std::latch asleep(1), awake(1);
  const std::jthread sleeper([&] {
    Churn(tree, 10, "the sleeper's/");
    tree.Scan({}, [](std::string_view, std::string_view) { return true; });
    asleep.count_down();
    awake.wait();
  });
  asleep.wait();
  const size_t pool = NodePoolBytes();
  EXPECT_LT(Churn(tree, 3 * kWrites), 300 * kValueBytes);
  EXPECT_LT(TakeCensus(tree).value().bytes, 200 * kValueBytes);
  EXPECT_LE(NodePoolBytes(), pool);
  awake.count_down();
}

TEST(Memory, IsKeptForAReaderAndFreedAfterIt) {
  Tree tree;
  const std::string first(kValueBytes, '1');
  tree.Put("key", first);
  tree.Get("key", [&](std::string_view value) {
    std::jthread([&] {
      tree.Put("key", std::string(kValueBytes, '2'));
      Churn(tree, 1000);
      tree.Collect();
    }).join();
    EXPECT_GT(tree.uncollected_bytes(), 1000 * kValueBytes);
    EXPECT_EQ(value, first);
  });
  tree.Collect();
  EXPECT_EQ(tree.uncollected_bytes(), 0);
}

TEST(Memory, IsFreedWhileScansOverlapWithoutEnd) {
  Tree tree;
  Churn(tree, 10, "kept/");
  std::array<std::atomic<int>, 2> scans = {};
  std::vector<std::jthread> scanners;
  for (std::atomic<int>& count : scans) {
    scanners.emplace_back([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++count) {
        tree.Scan({}, [](std::string_view, std::string_view) { return true; });
      }
    });
  }
  constexpr int kRounds = 1000;
  for (int batch = 0; batch < 30; ++batch) {
    // Only what this batch and the last removed can be waiting, however the threads were scheduled.
    EXPECT_LT(Churn(tree, kRounds), 6 * kRounds * kValueBytes);
    for (const std::atomic<int>& count : scans) {
      for (const int before = count; count < before + 2;) std::this_thread::yield();
    }
  }
}

}  // namespace
}  // namespace flit::masstree
