// The tree on one thread, compared with a standard ordered map.

#include "flit/apps/masstree/tree/tree.h"

#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "flit/apps/masstree/tree/census.h"
#include "flit/apps/masstree/tree/usage.h"
#include "flit/tests/apps/seeds.h"
#include "flit/tests/effort.h"
#include "flit/tests/masstree/awkward_keys.h"
#include "gtest/gtest.h"

namespace flit::masstree {
namespace {

using testing::Dice;
using Model = std::map<std::string, std::string>;
using Pairs = std::vector<std::pair<std::string, std::string>>;

std::optional<std::string> Lookup(const Tree& tree, std::string_view key) {
  std::optional<std::string> found;
  const bool said_found = tree.Get(key, [&](std::string_view value) { found = value; });
  EXPECT_EQ(said_found, found.has_value());
  return found;
}

Pairs Scanned(const Tree& tree, const ScanFrom& from, size_t count) {
  Pairs pairs;
  tree.Scan(from, [&](std::string_view key, std::string_view value) {
    pairs.emplace_back(key, value);
    return pairs.size() < count;
  });
  return pairs;
}

Pairs Scanned(const Model& model, const ScanFrom& from, size_t count) {
  auto at = from.reverse ? model.end() : model.begin();
  if (from.start) {
    const std::string start(*from.start);
    at = from.inclusive == from.reverse ? model.upper_bound(start) : model.lower_bound(start);
  }
  Pairs pairs;
  while (pairs.size() < count && at != (from.reverse ? model.begin() : model.end())) {
    pairs.emplace_back(from.reverse ? *--at : *at++);
  }
  return pairs;
}

// Applies every operation to both the tree and the reference map.
class Twins {
 public:
  void Put(const std::string& key, const std::string& value) {
    ASSERT_EQ(tree_.Put(key, value), !model_.insert_or_assign(key, value).second);
  }
  void Erase(const std::string& key) { ASSERT_EQ(tree_.Erase(key), model_.erase(key) == 1); }
  void Get(const std::string& key) {
    ASSERT_EQ(Lookup(tree_, key), model_.contains(key) ? std::optional(model_[key]) : std::nullopt);
  }
  void Scan(const ScanFrom& from, size_t count) {
    ASSERT_EQ(Scanned(tree_, from, count), Scanned(model_, from, count));
  }
  Census CheckAll() {
    Scan({}, SIZE_MAX);
    Scan({.reverse = true}, SIZE_MAX);
    const absl::StatusOr<Census> census = TakeCensus(tree_);
    EXPECT_TRUE(census.ok()) << census.status();
    EXPECT_EQ(census.value_or(Census{}).keys, model_.size());
    return census.value_or(Census{});
  }

 private:
  Tree tree_;
  Model model_;
};

void Step(Dice& dice, Twins& twins, const std::string& key, double share_of_puts) {
  // Lies between the keys.
  const std::string near = dice.Chance(0.5) ? key + dice.OneOf({'\0', '\xff'})
                                            : key.substr(0, dice.Below(key.size() + 1));
  if (dice.Chance(0.1)) {
    twins.Scan({.start = dice.Chance(0.5) ? key : near,
                .inclusive = dice.Chance(0.5),
                .reverse = dice.Chance(0.5)},
               dice.Scale(60));
  } else if (dice.Chance(0.2)) {
    twins.Get(dice.Chance(0.7) ? key : near);
  } else if (dice.Chance(share_of_puts)) {
    twins.Put(key, testing::RandomBytes(dice, dice.Below(14)));
  } else {
    twins.Erase(dice.Chance(0.9) ? key : near);
  }
}

void ExpectOneEmptyLeaf(const Census& census) {
  EXPECT_EQ(census.keys, 0);
  EXPECT_EQ(census.layers, 1);
  EXPECT_EQ(census.leaves, 1);
  EXPECT_EQ(census.interiors, 0);
}

class Shapes : public ::testing::TestWithParam<testing::KeyShape> {};

TEST_P(Shapes, AgreeWithStdMapAndLeaveNothingBehind) {
  const auto [first, count] = testing::Seeds(testing::kSanitized ? 20 : 50);
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE("FLIT_SEED=" + std::to_string(seed));
    Dice dice(seed);
    const std::vector<std::string> keys = AwkwardKeys(dice, GetParam(), dice.Scale(8000));
    Twins twins;
    for (const double share_of_puts : {0.9, 0.5, 0.05, 0.8}) {
      const uint64_t order = dice.Below(3);
      for (size_t step = 0; step < 2 * keys.size() && !HasFailure(); ++step) {
        const size_t index = order == 0   ? dice.Below(keys.size())
                             : order == 1 ? step / 2
                                          : keys.size() - 1 - step / 2;
        Step(dice, twins, keys[index], share_of_puts);
      }
      twins.CheckAll();
    }
    const size_t start = dice.Below(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) twins.Erase(keys[(start + i) % keys.size()]);
    ExpectOneEmptyLeaf(twins.CheckAll());
  }
}

INSTANTIATE_TEST_SUITE_P(Keys, Shapes, ::testing::ValuesIn(testing::kKeyShapes));

TEST(Tree, TakesTheLongestKeysThatDifferOnlyAtTheEnd) {
  Twins twins;
  const std::string longest(Tree::kLongestKey, 'k');
  const std::vector<std::string> keys = {longest, longest.substr(1) + "j", longest.substr(1)};
  for (const std::string& key : keys) twins.Put(key, std::string(100'000, key.back()));
  EXPECT_EQ(twins.CheckAll().layers, Tree::kLongestKey / kSliceBytes);
  twins.Scan({.start = longest, .inclusive = false, .reverse = true}, 2);
  for (const std::string& key : keys) twins.Erase(key);
  ExpectOneEmptyLeaf(twins.CheckAll());
}

TEST(Tree, LetsAScanEmptyIt) {
  for (const bool reverse : {false, true}) {
    Dice dice(1);
    Tree tree;
    const auto keys = AwkwardKeys(dice, testing::KeyShape::kBranching, 3000);
    for (const std::string& key : keys) tree.Put(key, key);
    tree.Scan({.reverse = reverse}, [&](std::string_view key, std::string_view value) {
      EXPECT_TRUE(tree.Erase(key));
      EXPECT_EQ(key, value);
      return true;
    });
    ExpectOneEmptyLeaf(TakeCensus(tree).value());
  }
}

TEST(Tree, KeepsShortPairsInItsNodesAndGivesTheMemoryBack) {
  constexpr size_t kKeys = 400'000;
  const size_t before = NodePoolBytes();
  Tree tree;
  const auto each_key = [](auto use) {
    Dice dice(1);
    for (size_t i = 0; i < kKeys; ++i) use(testing::RandomBytes(dice, 8));
  };
  each_key([&](const std::string& key) { tree.Put(key, key); });
  const Census census = TakeCensus(tree).value();
  EXPECT_EQ(census.bytes, (census.leaves + census.interiors) * kNodeBytes + sizeof(Layer));
  const size_t full = NodePoolBytes();
  EXPECT_LE(full - before, 64 * kKeys);
  each_key([&](const std::string& key) { tree.Erase(key); });
  tree.Collect();
  EXPECT_EQ(tree.uncollected_bytes(), 0);
  EXPECT_LT(NodePoolBytes(), full / 2);
}

TEST(Permutation, InsertsAndRemovesAtEveryRank) {
  for (int size = 0; size < Permutation::kSlots; ++size) {
    for (int rank = 0; rank <= size; ++rank) {
      Permutation order = Permutation::InOrder(size);
      std::vector<int> slots(size);
      std::iota(slots.begin(), slots.end(), 0);
      slots.insert(slots.begin() + rank, order.FreeSlot());
      order.Insert(rank);
      ASSERT_EQ(order.size(), size + 1);
      for (int i = 0; i <= size; ++i) ASSERT_EQ(order.SlotAt(i), slots[i]);
      order.Remove(rank);
      ASSERT_EQ(order.size(), size);
      for (int i = 0; i < Permutation::kSlots; ++i) ASSERT_EQ(order.SlotAt(i), i);
    }
  }
}

TEST(TreeUsage, CountsWhatIsHeldAndAPutNeedNotRaiseIt) {
  const uint64_t before = Usage::bytes();
  {
    Tree tree;
    tree.Put("a long key, the first", std::string(1000, 'v'));
    const uint64_t held = Usage::bytes();
    EXPECT_GT(held, before + 1000);
    EXPECT_EQ(tree.PutWithoutGrowing("a long key, the second", ""), std::nullopt);
    EXPECT_EQ(tree.PutWithoutGrowing("short", "a long value"), std::nullopt);
    EXPECT_EQ(tree.PutWithoutGrowing("a long key, the first", std::string(1001, 'w')),
              std::nullopt);
    EXPECT_EQ(tree.PutWithoutGrowing("a long key, the first", std::string(1000, 'w')), true);
    int added = 0;
    while (added < 100 && tree.PutWithoutGrowing(std::to_string(added), "v")) ++added;
    EXPECT_EQ(added, Leaf::kSlots - 1);
    tree.Collect();
    EXPECT_EQ(Usage::bytes(), held);
    tree.Put("a long key, the second", "");
  }
  EXPECT_EQ(Usage::bytes(), before);
}

}  // namespace
}  // namespace flit::masstree
