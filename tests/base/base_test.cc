// The containers, timers and log, each against a simple model or its edge cases.
#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <vector>

#include "flit/base/log.h"
#include "flit/base/object_pool.h"
#include "flit/base/processor.h"
#include "flit/base/range_set.h"
#include "flit/base/ring.h"
#include "flit/base/small_vector.h"
#include "flit/base/timers.h"
#include "flit/rpc/function.h"
#include "flit/tests/sim/dice.h"
#include "gtest/gtest.h"

namespace flit::internal {
namespace {

using flit::testing::Dice;
using namespace std::chrono_literals;

constexpr Instant kStart(1h);

TEST(RangeSet, AgreesWithASetOfBytes) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    RangeSet ranges;
    std::set<uint32_t> model;
    for (int step = 0; step < 60; ++step) {
      const auto begin = static_cast<uint32_t>(dice.Below(200));
      const Range range{begin, static_cast<uint32_t>(begin + dice.Below(20))};
      std::vector<uint32_t> gaps;
      ranges.ForEachGap(range, [&](Range gap) {
        for (uint32_t i = gap.begin; i < gap.end; ++i) gaps.push_back(i);
      });
      std::vector<uint32_t> fresh;
      for (uint32_t i = range.begin; i < range.end; ++i) {
        if (model.insert(i).second) fresh.push_back(i);
      }
      ASSERT_EQ(gaps, fresh);
      ASSERT_EQ(ranges.Add(range), fresh.size());
      ASSERT_EQ(ranges.empty(), model.empty());
      if (model.empty() || !dice.Chance(0.2)) continue;
      const Range taken = ranges.TakeFront(1 + dice.Below(10));
      ASSERT_EQ(taken.begin, *model.begin());
      for (uint32_t i = taken.begin; i < taken.end; ++i) ASSERT_EQ(model.erase(i), 1);
    }
  }
}

TEST(Processor, ClearsExactlyTheBytesGivenAndEvictsWithoutChangingThem) {
  for (const size_t start : {0, 1, 63}) {
    for (const size_t size : {0, 62, 64, 1000}) {
      std::vector<std::byte> bytes(1100, std::byte{7}), expected = bytes;
      std::fill_n(expected.data() + start, size, std::byte{0});
      ClearPastCache(bytes.data() + start, size);
      EvictFromCache(bytes.data() + start, size);
      EXPECT_EQ(bytes, expected) << start << " " << size;
    }
  }
}

TEST(Ring, KeepsItsOrderAsItWrapsAndGrows) {
  Ring<int> ring;
  int next_out = 0;
  for (int i = 0; i < 1000; ++i) {
    ring.PushBack(i);
    if (i % 3 != 0) continue;
    EXPECT_EQ(ring.front(), next_out++);
    ring.PopFront();
  }
  EXPECT_EQ(ring.back(), 999);
  EXPECT_EQ(ring[10], next_out + 10);
}

TEST(ObjectPool, AnIdGoesStaleWhenItsPlaceIsReused) {
  ObjectPool<int64_t> pool;
  int64_t* first = pool.New(1);
  const uint64_t id = pool.IdOf(first);
  EXPECT_EQ(pool.Find(id), first);
  pool.Delete(first);
  EXPECT_EQ(pool.Find(id), nullptr);
  EXPECT_EQ(pool.New(2), first);
  EXPECT_EQ(pool.Find(id), nullptr);
  EXPECT_EQ(pool.Find(0), nullptr);
  EXPECT_EQ(pool.AtIndex(UINT32_MAX), nullptr);
}

TEST(ObjectPool, KeepsEveryObjectInPlaceAsItGrowsIntoHugepages) {
  ObjectPool<std::array<uint32_t, 90>> pool;
  std::vector<const void*> places;
  for (uint32_t i = 0; i < 20'000; ++i) places.push_back(&(*pool.New() = {i}));
  for (uint32_t i = 0; i < places.size(); ++i) {
    ASSERT_EQ(pool.AtIndex(i), places[i]);
    ASSERT_EQ(pool.AtIndex(i)->front(), i);
  }
}

TEST(SmallVector, MovesItsItemsAsItGrowsAndFreesThoseThatItDrops) {
  const auto item = std::make_shared<int>();
  SmallVector<std::shared_ptr<int>, 2> items;
  for (uint32_t size = 1; size <= 9; ++size) {
    items.Resize(size);
    EXPECT_EQ(std::exchange(items[size - 1], item), nullptr);
    EXPECT_EQ(item.use_count(), 1 + size);
  }
  items.Resize(3);
  EXPECT_EQ(item.use_count(), 4);
  items.Reset();
  EXPECT_EQ(item.use_count(), 1);
  EXPECT_EQ(items.capacity(), 2);
}

TEST(TimerQueue, FiresExactlyTheDueTimersInOrder) {
  struct Probe final : Timer {
    void OnTimer(Instant) override { fired->push_back(std::exchange(wanted, kNever)); }
    std::vector<Instant>* fired = nullptr;
    Instant wanted = kNever;
  };
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    TimerQueue queue;
    std::vector<Instant> fired;
    std::array<Probe, 40> probes;
    for (Instant now{}; now < Instant(Duration(2000)); now += Duration(dice.Below(4))) {
      Probe& probe = probes[dice.Below(probes.size())];
      probe.fired = &fired;
      if (dice.Chance(0.2)) {
        queue.Disarm(probe);
        probe.wanted = kNever;
      } else {
        const Instant when = now + Duration(dice.Below(200));
        queue.WakeBy(probe, when);
        probe.wanted = std::min(probe.wanted, when);
      }
      fired.clear();
      queue.Fire(now, SIZE_MAX);
      ASSERT_TRUE(std::ranges::is_sorted(fired) && (fired.empty() || fired.back() <= now));
      ASSERT_EQ(queue.next(), std::ranges::min_element(probes, {}, &Probe::wanted)->wanted);
      ASSERT_GT(queue.next(), now);
    }
  }
}

TEST(Function, MovesAndDestroysSmallAndLargeCallablesOnce) {
  const auto token = std::make_shared<int>(7);
  Function<int(int)> small = [token](int x) { return *token + x; };
  Function<int(int)> large = [token, pad = std::array<int, 50>{}](int x) {
    return *token + pad[x];
  };
  std::swap(small, large);
  EXPECT_EQ(large(1), 8);
  EXPECT_EQ(small(1), 7);
  EXPECT_EQ(token.use_count(), 3);
  small = nullptr;
  large = std::move(small);
  EXPECT_FALSE(large);
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Log, PassesTenMessagesASecondAndCountsTheRest) {
  std::vector<std::string> lines;
  Log log([&](LogLevel, std::string_view line) { lines.emplace_back(line); });
  for (int i = 0; i < 25; ++i) log.Write(LogLevel::kWarning, "flood", kStart);
  log.Write(LogLevel::kWarning, "later", kStart + 1s);
  ASSERT_EQ(lines.size(), 11);
  EXPECT_EQ(lines.back(), "later (15 earlier messages left out)");
}

}  // namespace
}  // namespace flit::internal
