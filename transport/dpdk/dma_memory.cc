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

  absl::StatusOr<bool> Add(const Range& range, const Device& device) {
    const std::lock_guard lock(mutex_);
    const DpdkErrorCapture quiet;
    const auto failure = [&](const char* cause) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot map ", range.size(), " bytes for the DPDK device: ", cause));
    };
    auto entry = by_end_.upper_bound(range.begin);
    if (entry != by_end_.end() && entry->second.range.begin < range.end) {
      // Only an identical range shares a mapping. The owner of a larger one might free it first.
      if (entry->second.range != range) return false;
    } else if (rte_mem_virt2memseg_list(range.begin) != nullptr) {
      return false;
    } else if (rte_extmem_register(range.begin, range.size(), nullptr, 0, PageSize()) != 0) {
      return failure("DPDK's table of memory ranges is full; use fewer and larger ones");
    } else {
      entry = by_end_.emplace(range.end, Entry{range}).first;
    }
    if (entry->second.users[DomainOf(device)]++ != 0 ||
        rte_dev_dma_map(device.hardware, range.begin, range.iova(), range.size()) == 0) {
      return true;
    }
    Forget(range, device);
    return failure("it was refused; if the memlock limit is the cause, run `ulimit -l unlimited`");
  }

  void Remove(const Range& range, Port& port) {
    const std::lock_guard lock(mutex_);
    const Device& device = port.device();
    if (--by_end_[range.end].users[DomainOf(device)] != 0) return;
    // mlx5 rebuilds its table of memory under a lock that keeps no sending thread out.
    if (device.driver->is_bifurcated) port.Pause();
    rte_dev_dma_unmap(device.hardware, range.begin, range.iova(), range.size());
    if (device.driver->is_bifurcated) port.Resume();
    Forget(range, device);
  }

 private:
  struct Entry {
    Range range;
    std::map<const rte_device*, size_t> users = {};  // By domain.
  };

  // All devices behind VFIO see one mapping, and a bifurcated one has its own.
  static const rte_device* DomainOf(const Device& device) {
    return device.driver->is_bifurcated ? device.hardware : nullptr;
  }

  void Forget(const Range& range, const Device& device) {
    Entry& entry = by_end_[range.end];
    entry.users.erase(DomainOf(device));
    if (!entry.users.empty()) return;
    by_end_.erase(range.end);
    rte_extmem_unregister(range.begin, range.size());
  }

  std::mutex mutex_;
  std::map<std::byte*, Entry> by_end_;
};

class DmaMemory final : public Registration {
 public:
  DmaMemory(const Range& range, Port& port) : range_(range), port_(port) {}
  ~DmaMemory() override { Mappings::Get().Remove(range_, port_); }

  bool Covers(const Device& device, std::span<const std::byte> bytes) const {
    return &port_.device() == &device && range_.begin <= bytes.data() &&
           bytes.data() + bytes.size() <= range_.end;
  }

 private:
  const Range range_;
  Port& port_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Registration>> MapForDevice(Port& port,
                                                           std::span<std::byte> memory) {
  const Range range = {.begin = RTE_PTR_ALIGN_CEIL(memory.data(), PageSize()),
                       .end = RTE_PTR_ALIGN_FLOOR(memory.data() + memory.size(), PageSize())};
  const absl::StatusOr<bool> mapped =
      range.begin < range.end ? Mappings::Get().Add(range, port.device()) : false;
  if (!mapped.ok()) return mapped.status();
  if (!*mapped) return nullptr;
  return std::make_unique<DmaMemory>(range, port);
}

bool DeviceCanRead(const Device& device, const Registration* registration,
                   std::span<const std::byte> bytes) {
  if (device.gathering == Gathering::kAnyMemory) return true;
  if (registration == nullptr || typeid(*registration) != typeid(DmaMemory)) return false;
  return static_cast<const DmaMemory*>(registration)->Covers(device, bytes);
}

}  // namespace flit::internal
