#include "flit/transport/dpdk/kernel/pci_nic.h"

#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> NamesIn(const fs::path& directory) {
  std::vector<std::string> names;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, missing))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string NameOfTarget(const fs::path& link) {
  std::error_code missing;
  return fs::read_symlink(link, missing).filename();
}

bool IsUp(const std::string& interface) {
  unsigned flags = 0;
  std::ifstream(fs::path("/sys/class/net") / interface / "flags") >> std::hex >> flags;
  return (flags & IFF_UP) != 0;
}

}  // namespace

std::vector<std::string> InterfacesOf(const fs::path& device) {
  // Virtio puts a device of its own in between.
  for (const std::string& child : NamesIn(device)) {
    if (child.starts_with("virtio")) return NamesIn(device / child / "net");
  }
  return NamesIn(device / "net");
}

PciNic PciNic::At(const std::string& address) {
  const fs::path device = fs::path("/sys/bus/pci/devices") / address;
  const std::string group = NameOfTarget(device / "iommu_group");
  const std::vector<std::string> interfaces = InterfacesOf(device);
  PciNic nic = {.address = address,
                .driver = NameOfTarget(device / "driver"),
                .interface = interfaces.empty() ? "" : interfaces.front(),
                .interface_up = std::ranges::any_of(interfaces, IsUp),
                .has_iommu = !group.empty(),
                .has_virtual_functions = !NameOfTarget(device / "virtfn0").empty()};
  if (const std::vector<std::string> uio = NamesIn(device / "uio"); !uio.empty()) {
    nic.device_file = "/dev/" + uio.front();
  } else if (nic.driver == "vfio-pci") {
    const std::string without_iommu = "/dev/vfio/noiommu-" + group;
    nic.device_file =
        access(without_iommu.c_str(), F_OK) == 0 ? without_iommu : "/dev/vfio/" + group;
  }
  nic.device_file_opens = access(nic.device_file.c_str(), R_OK | W_OK) == 0;
  std::string vendor, product;
  std::ifstream(device / "vendor") >> vendor;
  std::ifstream(device / "device") >> product;
  nic.model = absl::StrCat(vendor, ":", product);
  return nic;
}

std::string PciNic::WhyNotTake() const {
  if (driver == "mana") return "it works only with the kernel's driver";
  if (interface_up) return "the kernel is using it";
  if (has_virtual_functions) return "its virtual functions depend on it";
  if (!driver.empty() && interface.empty()) return "another network namespace may be using it";
  return "";
}

// uio_pci_generic is no choice: it cannot drive a virtual function, which a cloud's NIC is.
std::string PciNic::BindCommand() const {
  return absl::StrCat(
      "sudo modprobe vfio-pci && ",
      has_iommu ? ""
                : "echo 1 | sudo tee /sys/module/vfio/parameters/enable_unsafe_noiommu_mode && ",
      "sudo dpdk-devbind.py --bind=vfio-pci ", address);
}

}  // namespace flit::internal
