#include "flit/tests/pm/sim_disk.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "flit/apps/pm/server/metadata.h"

namespace flit::testing {

class SimDisk::Medium final : public pm::internal::Medium {
 public:
  explicit Medium(SimDisk& disk) : disk_(disk) {}

  uint64_t size() const override { return disk_.cached.size(); }
  pm::Durability durability() const override { return disk_.durability_; }

  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes) override {
    disk_.cached.replace(offset, bytes.size(), apps::AsText(bytes));
    return absl::OkStatus();
  }
  absl::Status WriteAtomically(uint64_t offset, uint64_t value) override {
    return Write(offset, std::as_bytes(std::span(&value, 1)));
  }
  absl::Status Read(uint64_t offset, std::span<std::byte> into) override {
    std::ranges::copy(apps::AsBytes(disk_.cached).subspan(offset, into.size()), into.begin());
    return absl::OkStatus();
  }

  void Fence() override {
    if (durability() != pm::Durability::kFileSync) Persist(disk_.durable);
  }
  absl::Status Sync(pm::Range /*touched*/) override {
    if (durability() == pm::Durability::kFileSync && disk_.sync_error.ok()) {
      Persist(disk_.syncing_ ? *disk_.syncing_ : disk_.durable);
    }
    return disk_.sync_error;
  }

  absl::Status Scan(pm::Range range, const Visitor& visit) override {
    // A disk that ignores flushes reads from its cache, so that a scan does not reveal the fault.
    const std::string& copy = disk_.ignores_flushes ? disk_.cached : disk_.durable;
    visit(apps::AsBytes(copy).subspan(range.offset, range.length));
    return absl::OkStatus();
  }

 private:
  void Persist(std::string& into) const {
    if (!disk_.ignores_flushes) into = disk_.cached;
  }

  SimDisk& disk_;
};

class SimDisk::Background final : public apps::Background {
 public:
  Background(SimDisk& disk, Endpoint& endpoint, Dice& dice, Duration slowest)
      : disk_(disk), endpoint_(endpoint), dice_(dice), slowest_(slowest) {}

  void Run(Function<void()> work, Function<void()> then) override {
    jobs_.emplace_back(std::move(work), std::move(then));
    if (jobs_.size() == 1) Start();
  }

 private:
  void Start() {
    disk_.syncing_.emplace();
    jobs_.front().first();
    endpoint_.RunAfter(dice_.Time(slowest_),
                       [this, synced = *std::exchange(disk_.syncing_, {})]() mutable {
                         if (!synced.empty()) disk_.durable = std::move(synced);
                         jobs_.front().second();
                         jobs_.pop_front();
                         if (!jobs_.empty()) Start();
                       });
  }

  SimDisk& disk_;
  Endpoint& endpoint_;
  Dice& dice_;
  const Duration slowest_;
  std::deque<std::pair<Function<void()>, Function<void()>>> jobs_;
};

SimDisk::SimDisk(uint64_t region_bytes, pm::Durability durability)
    : cached(region_bytes + pm::internal::kMetadataBytes, 0),
      durable(cached),
      durability_(durability) {}

std::unique_ptr<pm::internal::Medium> SimDisk::Open() { return std::make_unique<Medium>(*this); }

std::unique_ptr<apps::Background> SimDisk::NewBackground(Endpoint& endpoint, Dice& dice,
                                                         Duration slowest) {
  return std::make_unique<Background>(*this, endpoint, dice, slowest);
}

void SimDisk::CutPower(Dice& dice) {
  const double kept = dice.OneOf({0.0, 0.2, 0.5, 0.9, 1.0});
  const auto unit = dice.OneOf<size_t>({8, 8, 64, 512});
  for (size_t offset = 0; offset < cached.size(); offset += unit) {
    if (cached.compare(offset, unit, durable, offset, unit) != 0 && dice.Chance(kept)) {
      durable.replace(offset, unit, cached, offset, unit);
    }
  }
  cached = durable;
}

}  // namespace flit::testing
