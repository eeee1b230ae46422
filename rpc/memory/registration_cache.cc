#include "flit/rpc/memory/registration_cache.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <utility>

namespace flit::internal {
namespace {

using Shared = std::shared_ptr<const Registration>;
using Bounds = std::pair<uintptr_t, uintptr_t>;

// Entries end at multiples of this, so that transfers which lie near each other share one.
constexpr uintptr_t kGranule = 1 << 20;

Bounds BoundsOf(std::span<const std::byte> bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
  return {begin, begin + bytes.size()};
}

size_t SizeOf(Bounds bounds) { return bounds.second - bounds.first; }

absl::StatusOr<Shared> RegisterWith(MemoryRegistrar& devices, Bounds bounds) {
  return devices.Register({reinterpret_cast<std::byte*>(bounds.first), SizeOf(bounds)});
}

}  // namespace

class RegistrationCache::Table {
 public:
  struct Record;
  struct Entry {
    Record* record;
    Bounds bounds;
    Shared registration;
  };
  struct Record {
    uintptr_t end;
    Shared whole;  // Null where parts are registered on demand.
    std::map<Bounds, std::list<Entry>::iterator> parts = {};
  };
  using Records = std::multimap<uintptr_t, Record>;

  explicit Table(const RdmaOptions& options)
      : most_entries_(options.cache_entries), most_bytes_(options.cache_bytes) {}

  Records::iterator Add(Bounds bounds, Shared whole) {
    const std::lock_guard lock(mutex_);
    return records_.emplace(bounds.first, Record{bounds.second, std::move(whole)});
  }

  void Remove(Records::iterator record) {
    const std::lock_guard lock(mutex_);
    const auto& parts = record->second.parts;
    while (!parts.empty()) Erase(parts.begin()->second);
    records_.erase(record);
  }

  bool Has(Bounds bounds) {
    const std::lock_guard lock(mutex_);
    return Around(bounds) != nullptr;
  }

  absl::StatusOr<Shared> Find(Bounds bounds, MemoryRegistrar& devices) {
    const std::lock_guard lock(mutex_);
    Records::value_type* region = Around(bounds);
    if (region == nullptr) return Miss(bounds, devices);
    Record& record = region->second;
    if (record.whole != nullptr) return record.whole;

    const Bounds part = {
        std::max(bounds.first / kGranule * kGranule, region->first),
        std::min((bounds.second + kGranule - 1) / kGranule * kGranule, record.end)};
    if (const auto found = record.parts.find(part); found != record.parts.end()) {
      ++stats_.hits;
      entries_.splice(entries_.end(), entries_, found->second);
      return found->second->registration;
    }
    if (most_entries_ == 0 || SizeOf(part) > most_bytes_) return Miss(bounds, devices);
    // Evict before registering, so that the limits hold at every moment.
    while (entries_.size() == most_entries_ || stats_.bytes + SizeOf(part) > most_bytes_) {
      ++stats_.evictions;
      Erase(entries_.begin());
    }
    absl::StatusOr<Shared> made = Miss(part, devices);
    if (!made.ok()) return made;
    record.parts[part] = entries_.insert(entries_.end(), {&record, part, *made});
    stats_.bytes += SizeOf(part);
    return made;
  }

  RegistrationStats stats() {
    const std::lock_guard lock(mutex_);
    stats_.entries = entries_.size();
    return stats_;
  }

  void Clear() {
    const std::lock_guard lock(mutex_);
    while (!entries_.empty()) Erase(entries_.begin());
  }

 private:
  // The region that holds `bounds`. Where regions overlap it can miss, costing a registration.
  Records::value_type* Around(Bounds bounds) {
    auto next = records_.upper_bound(bounds.first);
    if (next == records_.begin() || (--next)->second.end < bounds.second) return nullptr;
    return &*next;
  }

  absl::StatusOr<Shared> Miss(Bounds bounds, MemoryRegistrar& devices) {
    ++stats_.misses;
    return RegisterWith(devices, bounds);
  }

  void Erase(std::list<Entry>::iterator entry) {
    stats_.bytes -= SizeOf(entry->bounds);
    entry->record->parts.erase(entry->bounds);
    entries_.erase(entry);
  }

  const size_t most_entries_;
  const size_t most_bytes_;
  std::mutex mutex_;
  Records records_;
  std::list<Entry> entries_;  // Least recently used first.
  RegistrationStats stats_;
};

class RegistrationCache::Region final : public Registration {
 public:
  Region(std::shared_ptr<Table> table, std::span<std::byte> memory, Shared whole)
      : table_(std::move(table)),
        whole_(whole.get()),
        record_(table_->Add(BoundsOf(memory), std::move(whole))) {}
  ~Region() override { table_->Remove(record_); }

  const Registration* OnRail(size_t rail) const override {
    return whole_ == nullptr ? nullptr : whole_->OnRail(rail);
  }

 private:
  const std::shared_ptr<Table> table_;
  const Registration* const whole_;
  const Table::Records::iterator record_;
};

RegistrationCache::RegistrationCache(MemoryRegistrar& devices, const RdmaOptions& options,
                                     bool needed)
    : devices_(devices), table_(needed ? std::make_shared<Table>(options) : nullptr) {}

absl::StatusOr<std::unique_ptr<Registration>> RegistrationCache::Register(
    std::span<std::byte> memory) {
  absl::StatusOr<std::unique_ptr<Registration>> whole = devices_.Register(memory);
  if (table_ == nullptr || !whole.ok()) return whole;
  return std::make_unique<Region>(table_, memory, *std::move(whole));
}

std::unique_ptr<Registration> RegistrationCache::Declare(std::span<std::byte> memory) {
  return table_ == nullptr ? nullptr : std::make_unique<Region>(table_, memory, nullptr);
}

bool RegistrationCache::IsInRegion(std::span<const std::byte> bytes) const {
  return table_->Has(BoundsOf(bytes));
}

absl::StatusOr<Shared> RegistrationCache::Find(std::span<std::byte> bytes) {
  return table_->Find(BoundsOf(bytes), devices_);
}

RegistrationStats RegistrationCache::stats() const {
  return table_ == nullptr ? RegistrationStats() : table_->stats();
}

void RegistrationCache::Close() {
  if (table_ != nullptr) table_->Clear();
}

}  // namespace flit::internal
