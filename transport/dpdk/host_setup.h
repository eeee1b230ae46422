// Checks the host for what DPDK needs, since DPDK's own errors seldom name the cause. Each piece of
// advice gives the cause and the command that fixes it, and is empty if nothing is wrong.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace flit::internal {

// The kernel driver that a PCI device is bound to. Empty if none, or for any other name.
std::string KernelDriverOf(const std::string& device);

// How many message-signalled interrupts a PCI device has been given.
size_t InterruptVectorsOf(const std::string& device);

// Advice for when the EAL cannot get `mebibytes` of hugepages.
std::string HugepageAdvice(uint64_t mebibytes);

// Whether `name` is like "0000:3b:00.0" or "3b:00.0".
bool IsPciAddress(const std::string& name);

// The values of -a and --vdev.
std::vector<std::string> NamedDevices(const std::vector<std::string>& eal_args);

// Advice for when the EAL did not find `port`, or the devices that its arguments name.
std::string DeviceAdvice(const std::vector<std::string>& eal_args, const std::string& port);

}  // namespace flit::internal
