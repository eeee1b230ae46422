// What sysfs says of a NIC, and whether it may be taken from the kernel.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace flit::internal {

struct PciNic {
  // `address` is like "0000:3b:00.0".
  static PciNic At(const std::string& address);

  // DPDK drives it beside the kernel's driver, which must stay.
  bool is_bifurcated() const { return driver == "mlx5_core" || driver == "mlx4_core"; }
  // Why taking it from the kernel could cut this machine off, or cannot work. Empty if it is free.
  std::string WhyNotTake() const;
  // The command that gives it to DPDK.
  std::string BindCommand() const;

  std::string address;
  std::string driver;         // Empty if none is bound.
  std::string interface;      // One of those in this network namespace, if it has any.
  bool interface_up = false;  // Any of them.
  bool has_iommu = false;
  bool has_virtual_functions = false;
  std::string device_file;  // DPDK opens this once the NIC is bound to its driver.
  bool device_file_opens = false;
  std::string model;  // Its vendor's number and its own, as in "0x8086:0x1592".
};

// The names of the network interfaces of a device in sysfs, in order.
std::vector<std::string> InterfacesOf(const std::filesystem::path& device);

}  // namespace flit::internal
