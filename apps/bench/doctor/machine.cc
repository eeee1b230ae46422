#include "flit/apps/bench/doctor/machine.h"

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

// These three give nothing for what is absent or unreadable.

std::string FirstWord(const Path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

uint64_t Number(const Path& file) { return std::strtoull(FirstWord(file).c_str(), nullptr, 0); }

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

std::vector<PciNic> FindNics() {
  constexpr uint64_t kEthernetClass = 0x0200;
  std::vector<PciNic> nics;
  for (const Path& device : List("/sys/bus/pci/devices")) {
    if (Number(device / "class") >> 8 == kEthernetClass)
      nics.push_back(PciNic::At(device.filename()));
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
    const std::vector<std::string> interfaces = internal::InterfacesOf(device / "device");
    devices.push_back({device.filename(),
                       interfaces.empty() ? FirstWord(device / "parent") : interfaces.front()});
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
