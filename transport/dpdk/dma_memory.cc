#include "flit/transport/dpdk/dma_memory.h"

#include <rte_dev.h>
#include <rte_memory.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <typeinfo>

#include "absl/strings/str_cat.h"
#include "flit/transport/dpdk/eal_log.h"

namespace flit::internal {
namespace {

struct Range {
  std::byte* begin = nullptr;
  std::byte* end = nullptr;
  rte_device* device = nullptr;

  size_t size() const { return end - begin; }
  uint64_t iova() const { return reinterpret_cast<uintptr_t>(begin); }
  friend bool operator==(const Range&, const Range&) = default;
};

size_t PageSize() { return sysconf(_SC_PAGESIZE); }

// The ranges that Flit has mapped. They must not overlap: DPDK would replace the earlier mapping
// while the device was reading it.
class Mappings {
 public:
  // It is never destroyed, since a registration may be released while the process exits.
  static Mappings& Get() {
    static auto* const mappings = new Mappings;
    return *mappings;
  }

  absl::StatusOr<bool> Add(const Range& range) {
    const std::lock_guard lock(mutex_);
    const auto next = by_end_.upper_bound(range.begin);
    if (next != by_end_.end() && next->second.range.begin < range.end) {
      // Only an identical range shares a mapping. The owner of a larger one might free it first.
      if (next->second.range != range) return false;
      ++next->second.users;
      return true;
    }
    if (rte_mem_virt2memseg_list(range.begin) != nullptr) return false;
    if (absl::Status status = Map(range); !status.ok()) return status;
    by_end_[range.end] = {range, 1};
    return true;
  }

  void Remove(const Range& range) {
    const std::lock_guard lock(mutex_);
    if (--by_end_[range.end].users != 0) return;
    by_end_.erase(range.end);
    rte_dev_dma_unmap(range.device, range.begin, range.iova(), range.size());
    rte_extmem_unregister(range.begin, range.size());
  }

 private:
  struct Entry {
    Range range;
    size_t users = 0;
  };

  static absl::Status Map(const Range& range) {
    const DpdkErrorCapture quiet;
    const auto failure = [&](const char* cause) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot map ", range.size(), " bytes for the DPDK device: ", cause));
    };
    if (rte_extmem_register(range.begin, range.size(), nullptr, 0, PageSize()) != 0) {
      return failure("DPDK's table of memory ranges is full; use fewer and larger ones");
    }
    if (rte_dev_dma_map(range.device, range.begin, range.iova(), range.size()) == 0) {
      return absl::OkStatus();
    }
    rte_extmem_unregister(range.begin, range.size());
    return failure(
        "the IOMMU refused; if the memlock limit is the cause, run `ulimit -l unlimited`");
  }

  std::mutex mutex_;
  std::map<std::byte*, Entry> by_end_;
};

class DmaMemory final : public Registration {
 public:
  explicit DmaMemory(const Range& range) : range_(range) {}
  ~DmaMemory() override { Mappings::Get().Remove(range_); }

  const Range& range() const { return range_; }

 private:
  const Range range_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Registration>> MapForDevice(const Device& device,
                                                           std::span<std::byte> memory) {
  const Range range = {.begin = RTE_PTR_ALIGN_CEIL(memory.data(), PageSize()),
                       .end = RTE_PTR_ALIGN_FLOOR(memory.data() + memory.size(), PageSize()),
                       .device = device.hardware};
  const absl::StatusOr<bool> mapped = range.begin < range.end ? Mappings::Get().Add(range) : false;
  if (!mapped.ok()) return mapped.status();
  if (!*mapped) return nullptr;
  return std::make_unique<DmaMemory>(range);
}

bool DeviceCanRead(const Device& device, const Registration* registration,
                   std::span<const std::byte> bytes) {
  if (device.gathering == Gathering::kAnyMemory) return true;
  if (registration == nullptr || typeid(*registration) != typeid(DmaMemory)) return false;
  const Range& range = static_cast<const DmaMemory*>(registration)->range();
  return range.device == device.hardware && range.begin <= bytes.data() &&
         bytes.data() + bytes.size() <= range.end;
}

}  // namespace flit::internal
