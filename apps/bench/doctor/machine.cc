#include "flit/apps/bench/doctor/machine.h"

#include <net/if.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "flit/apps/bench/doctor/path.h"
#include "flit/base/descriptor.h"
#include "flit/base/privileges.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench::doctor {
namespace {

using Path = std::filesystem::path;

// These four give nothing for what is absent or unreadable.

std::string FirstWord(const Path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

uint64_t Number(const Path& file) { return std::strtoull(FirstWord(file).c_str(), nullptr, 0); }

std::string LinkName(const Path& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored).filename();
}

std::vector<Path> List(const Path& directory) {
  std::vector<Path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

// The first network interface of a device. Virtio puts a device of its own in between.
std::string InterfaceOf(const Path& device) {
  std::vector<Path> interfaces = List(device / "net");
  for (const Path& child : List(device)) {
    if (interfaces.empty() && child.filename().string().starts_with("virtio")) {
      interfaces = List(child / "net");
    }
  }
  return interfaces.empty() ? "" : interfaces.front().filename();
}

std::vector<PciNic> FindNics() {
  constexpr uint64_t kEthernetClass = 0x0200;
  std::vector<PciNic> nics;
  for (const Path& device : List("/sys/bus/pci/devices")) {
    if (Number(device / "class") >> 8 != kEthernetClass) continue;
    const std::string group = LinkName(device / "iommu_group");
    PciNic nic = {.address = device.filename(),
                  .driver = LinkName(device / "driver"),
                  .interface = InterfaceOf(device),
                  .has_iommu = !group.empty()};
    nic.interface_up = (Number(Path("/sys/class/net") / nic.interface / "flags") & IFF_UP) != 0;
    if (const std::vector<Path> uio = List(device / "uio"); !uio.empty()) {
      nic.device_file = "/dev" / uio.front().filename();
    } else if (nic.driver == "vfio-pci") {
      const std::string without_iommu = "/dev/vfio/noiommu-" + group;
      nic.device_file =
          access(without_iommu.c_str(), F_OK) == 0 ? without_iommu : "/dev/vfio/" + group;
    }
    nic.device_file_opens = access(nic.device_file.c_str(), R_OK | W_OK) == 0;
    nics.push_back(std::move(nic));
  }
  return nics;
}

uint64_t DefaultHugepageBytes() {
  std::ifstream figures("/proc/meminfo");
  uint64_t kibibytes = 0;
  for (std::string word; figures >> word;) {
    if (word == "Hugepagesize:" && figures >> kibibytes) return kibibytes << 10;
  }
  return Machine().default_hugepage_bytes;
}

std::vector<HugepagePool> FindHugepages() {
  std::vector<HugepagePool> pools;
  for (const Path& pool : List("/sys/kernel/mm/hugepages")) {
    const std::string name = pool.filename();  // As in hugepages-2048kB.
    pools.push_back({.page_bytes = 1024 * std::strtoull(&name[name.find('-') + 1], nullptr, 10),
                     .total = Number(pool / "nr_hugepages"),
                     .free = Number(pool / "free_hugepages")});
  }
  std::ranges::sort(pools, {}, &HugepagePool::page_bytes);
  return pools;
}

std::vector<KernelRdmaDevice> FindKernelRdmaDevices() {
  std::vector<KernelRdmaDevice> devices;
  for (const Path& device : List("/sys/class/infiniband")) {
    const std::string parent = FirstWord(device / "parent");
    devices.push_back(
        {device.filename(), parent.empty() ? InterfaceOf(device / "device") : parent});
  }
  return devices;
}

bool KernelHasSoftRoce() {
  utsname system{};
  uname(&system);
  return !List("/sys/module/rdma_rxe").empty() ||
         !List(Path("/lib/modules") / system.release / "kernel/drivers/infiniband/sw/rxe").empty();
}

bool MayExceedSocketLimits() {
  const internal::UniqueFd probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int bytes = 1 << 20;
  return setsockopt(probe.get(), SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)) == 0;
}

}  // namespace

Machine InspectMachine() {
  absl::StatusOr<Endpoint> own = Endpoint::Create({.listen = "127.0.0.1:0"});
  const absl::StatusOr<SessionStats> path = own.ok() ? TryPath(*own, own->address()) : own.status();
  Machine machine = {
      .udp = own.status(),
      .why_not_shm = path.ok() ? path->why_not_shared_memory : std::string(path.status().message()),
      .rmem_max = Number("/proc/sys/net/core/rmem_max"),
      .wmem_max = Number("/proc/sys/net/core/wmem_max"),
      .may_exceed_socket_limits = MayExceedSocketLimits(),
      .nics = FindNics(),
      .hugepages = FindHugepages(),
      .default_hugepage_bytes = DefaultHugepageBytes(),
      .memlock_bytes = internal::MemlockLimit(),
      .may_exceed_memlock = internal::MayExceedMemlock(),
      .kernel_rdma_devices = FindKernelRdmaDevices(),
      .kernel_has_soft_roce = KernelHasSoftRoce()};
  auto devices = internal::verbs::SurveyDevices();
  machine.rdma = devices.status();
  if (devices.ok()) machine.rdma_devices = *std::move(devices);
  return machine;
}

}  // namespace flit::bench::doctor
