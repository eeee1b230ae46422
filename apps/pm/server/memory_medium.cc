// The Medium for mapped memory, whether volatile or persistent.

#include <libpmem2.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/server/medium.h"
#include "flit/base/copy_bytes.h"
#include "flit/base/fork.h"
#include "flit/base/processor.h"

namespace flit::pm::internal {
namespace {

struct Release {
  void operator()(pmem2_config* config) const { pmem2_config_delete(&config); }
  void operator()(pmem2_source* source) const { pmem2_source_delete(&source); }
  void operator()(pmem2_map* map) const { pmem2_map_delete(&map); }
};
template <typename T>
using Owned = std::unique_ptr<T, Release>;

absl::Status LibraryError(const char* action) {
  return absl::FailedPreconditionError(absl::StrCat(action, ": ", pmem2_errormsg()));
}

// Memory that does not outlast the power, so there is nothing to write back.
class VolatileMedium : public Medium {
 public:
  VolatileMedium(flit::internal::UniqueFd file, Owned<pmem2_map> map, Durability durability)
      : file_(std::move(file)),
        map_(std::move(map)),
        memory_(static_cast<std::byte*>(pmem2_map_get_address(map_.get())),
                pmem2_map_get_size(map_.get())),
        durability_(durability) {}

  uint64_t size() const final { return memory_.size(); }
  Durability durability() const final { return durability_; }
  std::span<std::byte> mapping() final { return memory_; }

  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes) override {
    flit::internal::CopyBytes(bytes, at(offset));
    return absl::OkStatus();
  }

  absl::Status WriteAtomically(uint64_t offset, uint64_t value) final {
    std::atomic_ref(*reinterpret_cast<uint64_t*>(&memory_[offset]))
        .store(value, std::memory_order_release);
    Adopt({offset, sizeof(value)});
    return absl::OkStatus();
  }

  absl::Status Read(uint64_t offset, std::span<std::byte> into) final {
    flit::internal::CopyBytes({at(offset), into.size()}, into.data());
    return absl::OkStatus();
  }

  absl::Status Sync(Range /*touched*/) override { return absl::OkStatus(); }

  absl::Status Scan(Range range, const Visitor& visit) override {
    visit(memory_.subspan(range.offset, range.length));
    return absl::OkStatus();
  }

 protected:
  pmem2_map* map() const { return map_.get(); }
  std::byte* at(uint64_t offset) const { return memory_.data() + offset; }

 private:
  flit::internal::UniqueFd file_;  // Holds the lock.
  const Owned<pmem2_map> map_;
  const std::span<std::byte> memory_;
  const Durability durability_;
  // A child's descriptor or mapping would keep the lock after the parent has gone. The child never
  // destroys this object, since the Host that owns it is the parent's.
  flit::internal::ForkWatch fork_{[this] {
    munmap(memory_.data(), memory_.size());
    file_ = flit::internal::UniqueFd();
  }};
};

// devdax or fsdax. Each write starts its own write-back, so a drain is only a fence.
class PersistentMedium final : public VolatileMedium {
 public:
  using VolatileMedium::VolatileMedium;

  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes) override {
    if (!bytes.empty()) copy_(at(offset), bytes.data(), bytes.size(), PMEM2_F_MEM_NODRAIN);
    return absl::OkStatus();
  }

  void Adopt(Range range) override { write_back_(at(range.offset), range.length); }
  void Fence() override {
    fence_();
    flit::internal::AwaitWriteBacks();
  }

  absl::Status Sync(Range touched) override {
    if (touched.length == 0 || pmem2_deep_flush(map(), at(touched.offset), touched.length) == 0) {
      return absl::OkStatus();
    }
    return LibraryError("the deep flush failed");
  }

  absl::Status Scan(Range range, const Visitor& visit) override {
    // libpmem2 writes lines back but may leave them cached.
    flit::internal::EvictFromCache(at(range.offset), range.length);
    return VolatileMedium::Scan(range, visit);
  }

 private:
  const pmem2_memcpy_fn copy_ = pmem2_get_memcpy_fn(map());
  const pmem2_flush_fn write_back_ = pmem2_get_flush_fn(map());
  const pmem2_drain_fn fence_ = pmem2_get_drain_fn(map());
};

}  // namespace

absl::StatusOr<std::unique_ptr<Medium>> NewMemoryMedium(flit::internal::UniqueFd file,
                                                        Durability durability) {
  const bool persistent = durability == Durability::kPersistentMemory;
  if (persistent && secure_getenv("PMEM2_FORCE_GRANULARITY") != nullptr) {
    return absl::FailedPreconditionError(
        "PMEM2_FORCE_GRANULARITY could make libpmem2 skip the flushes that it needs; unset it");
  }
  pmem2_config* config = nullptr;
  pmem2_source* source = nullptr;
  pmem2_map* map = nullptr;
  const auto granularity = persistent ? PMEM2_GRANULARITY_CACHE_LINE : PMEM2_GRANULARITY_PAGE;
  const bool mapped = pmem2_config_new(&config) == 0 &&
                      pmem2_config_set_required_store_granularity(config, granularity) == 0 &&
                      pmem2_source_from_fd(&source, file.get()) == 0 &&
                      pmem2_map_new(&map, config, source) == 0;
  const Owned<pmem2_config> owned_config(config);
  const Owned<pmem2_source> owned_source(source);
  if (!mapped) return LibraryError("cannot map it");
  if (persistent)
    return std::make_unique<PersistentMedium>(std::move(file), Owned<pmem2_map>(map), durability);
  return std::make_unique<VolatileMedium>(std::move(file), Owned<pmem2_map>(map), durability);
}

}  // namespace flit::pm::internal
