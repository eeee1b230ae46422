#include "flit/transport/dpdk/host_setup.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "flit/base/privileges.h"
#include "flit/transport/dpdk/kernel/pci_nic.h"

namespace flit::internal {
namespace {

namespace fs = std::filesystem;

fs::path PciDirectory(const std::string& device) {
  return fs::path("/sys/bus/pci/devices") / device;
}

fs::path Target(const fs::path& link) {
  std::error_code missing;
  return fs::read_symlink(link, missing);
}

bool Exists(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }
bool IsUsable(const fs::path& path) { return access(path.c_str(), R_OK | W_OK) == 0; }

// A VFIO group can be open only once at a time.
bool IsGroupOpen(const std::string& node) {
  const int group = open(node.c_str(), O_RDWR | O_CLOEXEC);
  if (group < 0) return errno == EBUSY;
  close(group);
  return false;
}

uint64_t MemoryFigure(const std::string& label) {
  std::ifstream figures("/proc/meminfo");
  uint64_t figure = 0;
  for (std::string word; figures >> word;) {
    if (word == label && figures >> figure) break;
  }
  return figure;
}

std::string HugepageMount() {
  std::ifstream mounts("/proc/mounts");
  for (std::string source, path, type, rest;
       mounts >> source >> path >> type && std::getline(mounts, rest);) {
    if (type == "hugetlbfs") return path;
  }
  return "";
}

std::string CapabilityAdvice(const char* driver, const char* capability) {
  return absl::StrCat(driver, " needs ", capability, "; run as root, or run: sudo setcap ",
                      capability, "+ep ", Target("/proc/self/exe").string());
}

// The full form of a PCI address, whose domain may be left out. Empty for anything else.
std::string PciAddress(const std::string& name) {
  const std::string full = std::ranges::count(name, ':') == 1 ? "0000:" + name : name;
  unsigned domain = 0, bus = 0, slot = 0, function = 0;
  char more = 0;
  // NOLINTNEXTLINE(cert-err34-c): a number that overflows names no device, which is reported.
  if (std::sscanf(full.c_str(), "%x:%x:%x.%x%c", &domain, &bus, &slot, &function, &more) != 4) {
    return "";
  }
  return absl::StrFormat("%04x:%02x:%02x.%x", domain, bus, slot, function);
}

// Advice for when memory could not be mapped for a device.
std::string MemlockAdvice() {
  const std::optional<uint64_t> limit = MemlockLimit();
  if (!limit || MayExceedMemlock()) return "";
  return absl::StrCat("the memlock limit is ", *limit / 1024,
                      " KiB; run: sudo prlimit --memlock=unlimited --pid $$");
}

std::string PciAdvice(const std::string& address) {
  if (!Exists(PciDirectory(address))) {
    return absl::StrCat("there is no PCI device ", address, "; list them with: lspci -D");
  }
  const PciNic nic = PciNic::At(address);
  const std::string& driver = nic.driver;
  if (driver == "vfio-pci") {
    const std::string& node = nic.device_file;
    if (Exists(node) && !IsUsable(node)) {
      return absl::StrCat("this user may not open ", node, " for ", address,
                          "; run: sudo chown $USER ", node);
    }
    std::string memlock = MemlockAdvice();
    if (!memlock.empty() || !IsGroupOpen(node)) return memlock;
    return absl::StrCat("another process may be using ", address, "; find it with: sudo fuser -v ",
                        node);
  }
  if (absl::StrContains(driver, "uio")) {
    return geteuid() == 0 ? "" : absl::StrCat(driver, " needs root; run as root, or use vfio-pci");
  }
  if (nic.is_bifurcated()) return "";
  const std::string state = absl::StrCat(address, " is bound to ",
                                         driver.empty() ? "no driver" : "the kernel's " + driver);
  if (const std::string why = nic.WhyNotTake(); !why.empty())
    return absl::StrCat(state, ", and ", why, "; name its interface instead, to use AF_XDP");
  return absl::StrCat(state, "; run: ", nic.BindCommand());
}

// `device` is like "net_af_packet0,iface=eth0" or "3b:00.0".
std::string NamedDeviceAdvice(const std::string& device) {
  const std::vector<std::string> parts = absl::StrSplit(device, ',');
  if (const std::string address = PciAddress(parts[0]); !address.empty()) return PciAdvice(address);
  if (absl::StartsWith(parts[0], "net_tap")) {
    if (!Exists("/dev/net/tun")) return "there is no /dev/net/tun; run: sudo modprobe tun";
    return HasCapability(CAP_NET_ADMIN) ? "" : CapabilityAdvice("tap", "cap_net_admin");
  }
  if (!absl::StartsWith(parts[0], "net_af_packet")) return "";
  for (absl::string_view part : parts) {
    if (absl::ConsumePrefix(&part, "iface=") && if_nametoindex(std::string(part).c_str()) == 0) {
      return absl::StrCat("there is no interface ", part, "; list them with: ip link");
    }
  }
  return HasCapability(CAP_NET_RAW) ? "" : CapabilityAdvice("af_packet", "cap_net_raw");
}

}  // namespace

bool IsPciAddress(const std::string& name) { return !PciAddress(name).empty(); }

std::string KernelDriverOf(const std::string& device) {
  return Target(PciDirectory(device) / "driver").filename();
}

size_t InterruptVectorsOf(const std::string& device) {
  std::error_code missing;
  return std::distance(fs::directory_iterator(PciDirectory(device) / "msi_irqs", missing), {});
}

std::string HugepageAdvice(uint64_t mebibytes) {
  const uint64_t page_kib = MemoryFigure("Hugepagesize:");
  if (page_kib == 0) return "this kernel has no hugepages; add the EAL arguments --no-huge -m 512";
  const uint64_t free = MemoryFigure("HugePages_Free:");
  if (const uint64_t wanted = (mebibytes * 1024 + page_kib - 1) / page_kib; free < wanted) {
    return absl::StrCat(free, " hugepages are free; run: sudo sysctl -w vm.nr_hugepages=",
                        MemoryFigure("HugePages_Total:") - free + wanted,
                        ", or for a virtual device add the EAL arguments --no-huge -m 512");
  }
  const std::string mount = HugepageMount();
  if (mount.empty()) {
    return "hugetlbfs is not mounted; add the EAL argument --in-memory, or run: sudo mkdir -p "
           "/dev/hugepages && sudo mount -t hugetlbfs none /dev/hugepages";
  }
  if (IsUsable(mount)) return "";
  return absl::StrCat("this user may not write to ", mount,
                      "; add the EAL argument --in-memory, or run: sudo chown $USER ", mount);
}

std::vector<std::string> NamedDevices(const std::vector<std::string>& eal_args) {
  std::vector<std::string> devices;
  bool follows_flag = false;
  for (absl::string_view argument : eal_args) {
    const bool is_flag = argument == "-a" || argument == "--allow" || argument == "--vdev";
    if (!is_flag &&
        (follows_flag || absl::ConsumePrefix(&argument, "-a") ||
         absl::ConsumePrefix(&argument, "--allow=") || absl::ConsumePrefix(&argument, "--vdev="))) {
      devices.emplace_back(argument);
    }
    follows_flag = is_flag;
  }
  return devices;
}

std::string DeviceAdvice(const std::vector<std::string>& eal_args, const std::string& port) {
  const std::vector<std::string> devices = NamedDevices(eal_args);
  const auto address = [](const std::string& device) {
    return PciAddress(device.substr(0, device.find(',')));
  };
  const bool names_a_nic = std::ranges::count(devices, "", address) < std::ssize(devices);
  const std::string wanted = PciAddress(port);
  if ((names_a_nic || !wanted.empty()) && std::ranges::count(eal_args, "--no-pci") > 0) {
    return "remove the EAL argument --no-pci";
  }
  if (!wanted.empty()) {
    const bool left_out = names_a_nic && std::ranges::count(devices, wanted, address) == 0;
    return left_out ? "add the EAL arguments -a " + wanted : PciAdvice(wanted);
  }
  for (const std::string& device : devices) {
    if (std::string advice = NamedDeviceAdvice(device); !advice.empty()) return advice;
  }
  return "";
}

}  // namespace flit::internal
