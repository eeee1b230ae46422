// Random power cuts never lose a write that pm has acknowledged.

#include <cstdio>
#include <deque>

#include "flit/tests/apps/seeds.h"
#include "flit/tests/effort.h"
#include "flit/tests/pm/sim_server.h"
#include "flit/tests/pm/workloads.h"
#include "flit/tests/sim/kernel_dice.h"
#include "gtest/gtest.h"

namespace flit::testing {
namespace {

using std::chrono::milliseconds;
using std::chrono::minutes;

constexpr uint64_t kSize = 4096;
constexpr int kRounds = 5;

enum class Sabotage : uint8_t { kNone, kServerSkipsFlush, kClientSkipsFlush };

struct Totals {
  uint64_t cuts = 0;  // Moments at which one or more servers lost power.
  uint64_t recoveries = 0;
  uint64_t acknowledged = 0;
  uint64_t live_repairs = 0;
};

// One writer after another, on one to three servers, which lose power at any moment.
class Story {
 public:
  Story(uint64_t seed, Sabotage sabotage, Totals& totals)
      : dice_(seed), network_(sim::Network::Create({.seed = seed}).value()), totals_(totals) {
    SeedKernelDice(seed);
    const int count = dice_.OneOf({1, 1, 2, 3, 3});
    const auto durability =
        dice_.OneOf({pm::Durability::kFileSync, pm::Durability::kPersistentMemory});
    for (int i = 0; i < count; ++i) {
      SimServer& server =
          servers_.emplace_back(network_, dice_, "server" + std::to_string(i), kSize, durability);
      server.disk.ignores_flushes = sabotage == Sabotage::kServerSkipsFlush;
      addresses_.push_back(server.address());
    }
    OpenOn(network_, network_.AddHost("client", {.mtu = 1024}).value(), {}, client_);
    if (sabotage == Sabotage::kClientSkipsFlush) {
      workload_ = NewWordWorkload(dice_, kSize, pm::FlushType::kVisibility);
    } else if (dice_.Chance(0.5)) {
      workload_ = NewWordWorkload(dice_, kSize,
                                  dice_.OneOf({pm::FlushType::kPersistence, pm::FlushType::kDeep}));
    } else {
      workload_ = NewLogWorkload(dice_);
    }
  }

  ~Story() {
    workload_->Drop();
    client_.reset();
  }

  // Gives what went wrong, if anything.
  std::string Run() {
    for (int round = 0; round < kRounds && workload_->violation.empty(); ++round) {
      SetFaults();
      // Leaving one replica down makes the next writer choose among the others.
      StartServers(round > 0 && servers_.size() > 2 && dice_.Chance(0.6) ? &AnyServer() : nullptr);
      if (Reopen(/*with_cuts=*/true)) Work();
      if (dice_.Chance(0.9)) CutPower();
    }
    network_.Heal();
    // Sessions of the past may still be backing off.
    network_.RunFor(milliseconds(100));
    StartServers(nullptr);
    if (workload_->violation.empty() && !Reopen(/*with_cuts=*/false) &&
        workload_->violation.empty()) {
      return "the region cannot be opened once all is well: " + last_error_.ToString();
    }
    totals_.acknowledged += workload_->acknowledged;
    return workload_->violation;
  }

 private:
  SimServer& AnyServer() { return servers_[dice_.Below(servers_.size())]; }

  void SetFaults() {
    const sim::Faults faults = {.loss = dice_.OneOf({0.0, 0.01, 0.1}),
                                .duplication = dice_.OneOf({0.0, 0.05}),
                                .reordering = dice_.OneOf({0.0, 0.2}),
                                .long_delay = dice_.OneOf({0.0, 0.01}),
                                .longest_delay = milliseconds(20)};
    ASSERT_EQ(network_.SetFaults(faults), absl::OkStatus());
  }

  void StartServers(const SimServer* except) {
    for (SimServer& server : servers_) {
      if (&server == except || server.running()) continue;
      if (const absl::Status status = server.Start(); !status.ok())
        workload_->violation = status.ToString();
    }
  }

  void CutPower() {
    ++totals_.cuts;
    const SimServer& surely = AnyServer();
    const double share = dice_.OneOf({0.0, 0.5, 1.0, 1.0});
    for (SimServer& server : servers_) {
      if (&server == &surely || dice_.Chance(share)) server.CutPower();
    }
  }

  void Await(const std::function<bool()>& condition) {
    if (!network_.RunUntil(condition, minutes(10)))
      workload_->violation = "an operation never completed";
  }

  bool Reopen(bool with_cuts) {
    // Otherwise the last writer goes on until it is fenced.
    if (dice_.Chance(0.5)) workload_->Drop();
    const auto opened = std::make_shared<std::optional<absl::StatusOr<pm::Region>>>();
    const auto done = [opened](absl::StatusOr<pm::Region> region) { *opened = std::move(region); };
    const pm::OpenOptions options = {.quorum = dice_.OneOf<size_t>({2, 2, 2, servers_.size()}),
                                     .timeout = milliseconds(500)};
    if (servers_.size() == 1) {
      pm::Region::Open(*client_, addresses_[0], kRegion, options, done);
    } else {
      pm::Region::OpenReplicated(*client_, addresses_, kRegion, options, done);
    }
    if (with_cuts && dice_.Chance(0.25)) {
      // Counted in packets, since most of an opening's time may be spent waiting for the absent.
      const uint64_t moment = network_.stats().packets_sent + dice_.Below(40 * servers_.size());
      Await([&] { return opened->has_value() || network_.stats().packets_sent >= moment; });
      CutPower();
    }
    Await([&] { return opened->has_value() && workload_->under_way == 0; });
    workload_->Drop();
    if (!opened->has_value()) return false;
    last_error_ = (*opened)->status();
    // No disk is damaged here, so every difference must be known for an unfinished write.
    if (absl::IsDataLoss(last_error_)) workload_->violation = last_error_.ToString();
    if (!last_error_.ok() || !workload_->Recover(*std::move(**opened))) return false;
    ++totals_.recoveries;
    return workload_->violation.empty();
  }

  void Work() {
    for (uint64_t steps = dice_.Scale(60); steps > 0; --steps) {
      workload_->Step();
      if (dice_.Chance(0.7)) network_.RunFor(dice_.Time(milliseconds(2)));
      // Long enough for the writer to clear the zones that it has left alone.
      if (servers_.size() > 1 && dice_.Chance(0.03)) network_.RunFor(dice_.Time(milliseconds(600)));
      if (servers_.size() == 1 || !dice_.Chance(0.15)) continue;
      if (dice_.Chance(0.2)) AnyServer().host.Pause(dice_.Time(milliseconds(20)));
      if (dice_.Chance(0.3)) AnyServer().CutPower();
      if (dice_.Chance(0.1)) AnyServer().Kill();
      StartServers(nullptr);
      ++workload_->under_way;
      workload_->region()->Repair([this](const absl::Status& status) {
        --workload_->under_way;
        if (status.ok()) ++totals_.live_repairs;
        if (absl::IsDataLoss(status)) workload_->violation = status.ToString();
      });
    }
  }

  Dice dice_;
  sim::Network network_;
  Totals& totals_;
  std::deque<SimServer> servers_;
  std::vector<std::string> addresses_;
  std::optional<Endpoint> client_;
  std::unique_ptr<Workload> workload_;
  absl::Status last_error_;
};

TEST(PowerCuts, LoseNothingThatWasAcknowledged) {
  const Seeds seeds(kSanitized ? 150 : 1000);
  const auto [first, count] = seeds;
  Totals totals;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    ASSERT_EQ(Story(seed, Sabotage::kNone, totals).Run(), "") << "FLIT_SEED=" << seed;
  }
  std::printf("seeds %lu to %lu: %lu cuts, %lu recoveries, %lu acknowledgements, %lu repairs\n",
              first, first + count - 1, totals.cuts, totals.recoveries, totals.acknowledged,
              totals.live_repairs);
  if (!seeds.are_many()) return;
  EXPECT_GT(totals.cuts, count * 4);
  EXPECT_GT(totals.recoveries, totals.cuts / 2);
  EXPECT_GT(totals.acknowledged, totals.cuts * 3);
  EXPECT_GT(totals.live_repairs, totals.cuts / 50);
}

TEST(PowerCuts, AreCaughtLosingDataWithoutTheFlush) {
  constexpr int kSeeds = 60;
  for (const Sabotage sabotage : {Sabotage::kServerSkipsFlush, Sabotage::kClientSkipsFlush}) {
    Totals totals;
    int caught = 0;
    for (int seed = 1; seed <= kSeeds; ++seed) {
      const std::string violation = Story(seed, sabotage, totals).Run();
      if (violation.starts_with("word ") || violation.starts_with("the log runs")) ++caught;
    }
    std::printf("seeds 1 to %d: lost data found in %d\n", kSeeds, caught);
    EXPECT_GT(caught, kSeeds / 6);
  }
}

}  // namespace
}  // namespace flit::testing
