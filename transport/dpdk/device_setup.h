// Finds, configures and starts a DPDK Ethernet port.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/transport/dpdk/device.h"
#include "flit/transport/dpdk/interrupt_watch.h"

namespace flit::internal {

struct DeviceRequest {
  uint32_t mtu = 0;  // Zero keeps the port's own.
  uint16_t queues = 1;
  bool zero_copy = false;
  bool interrupts = false;
  // That of the kernel's interface, if the kernel goes on using the port. Flit does not change it.
  std::optional<uint32_t> kernel_mtu;
};

// `port` is a device's name, a port number, or empty for the first port.
absl::StatusOr<uint16_t> FindDevice(const std::string& port,
                                    const std::vector<std::string>& eal_args);

// Gives `interrupts` one for each receive queue, or none at all.
absl::StatusOr<Device> StartDevice(uint16_t id, const DeviceRequest& request,
                                   std::vector<InterruptWatch::Source>& interrupts);

// Resets it, and starts it as it was, but without flow rules. No other thread may use it meanwhile,
// nor after a failure.
absl::Status RestartDevice(const Device& device, std::vector<InterruptWatch::Source>& interrupts);

bool LinkIsUp(const Device& device);

}  // namespace flit::internal
