#include "flit/apps/bench/doctor/diagnosis.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "flit/apps/cli/units.h"

namespace flit::bench::doctor {
namespace {

namespace verbs = internal::verbs;
using absl::StrCat;
using apps::FormatSize;

constexpr uint64_t kWantedSocketBuffer = 8 << 20;
constexpr uint64_t kWantedHugepageBytes = 128 << 20;
constexpr uint64_t kAdvisedHugepageBytes = 1 << 30;
// Every message buffer is registered, so a few large calls need this much.
constexpr uint64_t kWantedMemlock = 1 << 30;
constexpr uint32_t kLargestRdmaMtu = 4096;

// Quotes a word for the shell, since an interface may have almost any name.
std::string ShellWord(const std::string& word) {
  const bool plain = std::ranges::all_of(word, [](unsigned char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-.:/").find(c) != std::string_view::npos;
  });
  return plain ? word : StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
}

void CheckMemlock(const Machine& machine, std::vector<Problem>& problems) {
  if (machine.may_exceed_memlock || machine.memlock_bytes.value_or(UINT64_MAX) >= kWantedMemlock) {
    return;
  }
  problems.push_back({StrCat("only ", FormatSize(machine.memlock_bytes.value_or(0)),
                             " of memory may be locked, and so registered with a device"),
                      "sudo prlimit --pid $$ --memlock=unlimited"});
}

Diagnosis DiagnoseUdp(const Machine& machine) {
  Diagnosis udp = {"udp", machine.udp.ok(), "any interface"};
  if (!udp.usable) {
    udp.detail = std::string(machine.udp.message());
    udp.problems.push_back({"loopback cannot be bound", "sudo ip link set lo up"});
  }
  // A network namespace does not always show the limits.
  const uint64_t least = std::min(machine.rmem_max, machine.wmem_max);
  if (least != 0 && least < kWantedSocketBuffer && !machine.may_exceed_socket_limits) {
    udp.problems.push_back(
        {StrCat("socket buffers of ", FormatSize(least), " slow large messages and many peers"),
         StrCat(
             "sudo sysctl -w net.core.rmem_max=", std::max(machine.rmem_max, kWantedSocketBuffer),
             " net.core.wmem_max=", std::max(machine.wmem_max, kWantedSocketBuffer))});
  }
  return udp;
}

Problem NoBoundNic(const std::vector<PciNic>& nics) {
  if (const auto idle = std::ranges::find(nics, "", &PciNic::WhyNotTake); idle != nics.end()) {
    return {StrCat("no NIC is bound to a driver that DPDK can use",
                   idle->has_iommu ? "" : "; without an IOMMU, its user can reach all memory"),
            "sudo apt-get install dpdk && " + idle->BindCommand()};
  }
  const auto up = std::ranges::find(nics, true, &PciNic::interface_up);
  const PciNic& nic = up != nics.end() ? *up : nics.front();
  // On Azure, the interface with the address is the one above a virtual function.
  const bool is_named = nic.interface_up && nic.driver != "mana";
  return {StrCat("DPDK cannot have ", nic.address, " to itself, since ", nic.WhyNotTake(),
                 "; AF_XDP shares it with the kernel"),
          StrCat("sudo flit-bench server --transport dpdk --dpdk-interface ",
                 is_named ? ShellWord(nic.interface) : "INTERFACE")};
}

Diagnosis DiagnoseDpdk(const Machine& machine) {
  Diagnosis dpdk = {"dpdk", true};
  std::vector<std::string> ready;
  bool any_bound = false;
  for (const PciNic& nic : machine.nics) {
    if (nic.device_file.empty() && !nic.is_bifurcated()) continue;
    any_bound = true;
    if (nic.device_file_opens || nic.is_bifurcated()) {
      ready.push_back(nic.address);
    } else if (nic.driver == "vfio-pci") {
      dpdk.problems.push_back({StrCat("this user may not open ", nic.address),
                               StrCat("sudo chown \"$USER\" ", ShellWord(nic.device_file))});
    } else {
      dpdk.problems.push_back(
          {StrCat("only root can use ", nic.address, " through ", nic.driver), "sudo --shell"});
    }
  }
  if (!any_bound && !machine.nics.empty()) dpdk.problems.push_back(NoBoundNic(machine.nics));

  uint64_t free_bytes = 0, default_pages = 0;
  for (const HugepagePool& pool : machine.hugepages) {
    free_bytes += pool.free * pool.page_bytes;
    if (pool.page_bytes == machine.default_hugepage_bytes) default_pages = pool.total;
  }
  if (free_bytes < kWantedHugepageBytes) {
    ready.clear();
    dpdk.problems.push_back(
        {StrCat("a NIC needs ", FormatSize(kWantedHugepageBytes), " of hugepages, and ",
                free_bytes >> 20, "MiB are free"),
         StrCat("sudo sysctl -w vm.nr_hugepages=",
                default_pages + kAdvisedHugepageBytes / machine.default_hugepage_bytes)});
  }
  if (any_bound) CheckMemlock(machine, dpdk.problems);
  dpdk.detail = ready.empty() ? "virtual devices only, such as the built-in memif pair"
                              : absl::StrJoin(ready, ", ") + ", and virtual devices";
  return dpdk;
}

void CheckPort(const Machine& machine, const verbs::DeviceInfo& device, const verbs::PortInfo& port,
               std::vector<Problem>& problems) {
  const std::string name = StrCat(device.name, " port ", port.number);
  const auto listed =
      std::ranges::find(machine.kernel_rdma_devices, device.name, &KernelRdmaDevice::name);
  std::string interface = listed == machine.kernel_rdma_devices.end() ? "" : listed->interface;
  if (!port.gids.empty() && !port.gids[0].interface.empty()) interface = port.gids[0].interface;
  interface = interface.empty() ? "INTERFACE" : ShellWord(interface);

  if (port.link_layer == verbs::LinkLayer::kInfiniBand) {
    if (port.state == verbs::PortState::kDown) {
      problems.push_back({name + " has no link; check its cable and switch",
                          StrCat("rdma link show ", ShellWord(device.name), "/", port.number)});
    } else if (port.state == verbs::PortState::kInitializing) {
      problems.push_back({name + " is waiting for a subnet manager",
                          "sudo apt-get install opensm && sudo systemctl start opensm"});
    }
    return;
  }
  if (port.state != verbs::PortState::kActive) {
    problems.push_back({name + " is down", StrCat("sudo ip link set dev ", interface, " up")});
    return;
  }
  if (std::ranges::none_of(port.gids, [](const verbs::GidInfo& gid) {
        return gid.type == verbs::GidType::kRoceV2 && !gid.address.is_link_local();
      })) {
    problems.push_back({name + " has no RoCEv2 GID with an IP address",
                        StrCat("sudo ip address add ADDRESS/BITS dev ", interface)});
  }
  if (port.active_mtu < kLargestRdmaMtu) {
    // Raising the MTU past that of a switch would cut the machine off, so this only shows it.
    problems.push_back(
        {StrCat(name, " carries ", port.active_mtu, " bytes a packet; an MTU of 4200 ",
                "is faster, but only raise it once every switch and peer has"),
         StrCat("ip -details link show dev ", interface)});
  }
}

Problem NoRdmaDevice(const Machine& machine) {
  if (!machine.kernel_rdma_devices.empty()) {
    return {StrCat("libibverbs cannot drive ", machine.kernel_rdma_devices.front().name),
            "sudo apt-get install ibverbs-providers && sudo modprobe ib_uverbs"};
  }
  if (machine.kernel_has_soft_roce) {
    return {"there is no RDMA device; Soft-RoCE makes a slow one of any interface",
            "sudo modprobe rdma_rxe && sudo rdma link add rxe0 type rxe netdev INTERFACE"};
  }
  return {"there is no RDMA device; an emulated machine has one",
          "tools/vm flit-bench latency --transport verbs"};
}

Diagnosis DiagnoseVerbs(const Machine& machine) {
  Diagnosis result = {"verbs"};
  if (machine.rdma_devices.empty()) {
    result.detail = machine.rdma.ok() ? "no device" : std::string(machine.rdma.message());
    result.problems.push_back(NoRdmaDevice(machine));
    return result;
  }
  const absl::StatusOr<verbs::Choice> choice = verbs::Choose(machine.rdma_devices, {});
  result.usable = choice.ok();
  result.detail = !choice.ok() ? std::string(choice.status().message())
                               : StrCat(choice->device, " port ", choice->port.number, ", GID ",
                                        choice->gid.index, " (", choice->gid.address.ToString(),
                                        ")", choice->software ? ", in software" : "");
  for (const verbs::DeviceInfo& device : machine.rdma_devices) {
    if (absl::IsPermissionDenied(device.problem)) {
      result.problems.push_back(
          {std::string(device.problem.message()), "sudo chmod a+rw /dev/infiniband/uverbs*"});
    } else if (!device.problem.ok() && !choice.ok()) {
      result.problems.push_back({StrCat(device.name, ": ", device.problem.message()),
                                 "flit-bench latency --transport udp"});
    }
    for (const verbs::PortInfo& port : device.ports) {
      CheckPort(machine, device, port, result.problems);
    }
  }
  CheckMemlock(machine, result.problems);
  return result;
}

}  // namespace

std::vector<Diagnosis> Diagnose(const Machine& machine) {
  return {DiagnoseUdp(machine),
          DiagnoseDpdk(machine),
          DiagnoseVerbs(machine),
          {"shm", machine.why_not_shm.empty(),
           machine.why_not_shm.empty() ? "between processes of one user and network namespace"
                                       : machine.why_not_shm}};
}

}  // namespace flit::bench::doctor
