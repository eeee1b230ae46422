// Finds, configures and starts a DPDK Ethernet port, and records what its driver can do.
#pragma once

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_mempool.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/transport/dpdk/drivers.h"
#include "flit/transport/dpdk/frame.h"
#include "flit/transport/dpdk/interrupt_watch.h"

namespace flit::internal {

enum class Checksums : uint8_t {
  kNone,  // Shared memory corrupts nothing.
  kSoftware,
  kDevice,
};

// Where a device can send a packet's tail from.
enum class Gathering : uint8_t {
  kNone,
  kAnyMemory,     // A software driver, which copies each frame as it takes it.
  kMappedMemory,  // Only memory that has been mapped for the device.
};

struct DeviceRequest {
  uint32_t mtu = 0;  // Zero keeps the port's own.
  uint16_t queues = 1;
  bool zero_copy = false;
  bool interrupts = false;
  // That of the kernel's interface, if the kernel goes on using the port. Flit does not change it.
  std::optional<uint32_t> kernel_mtu;
};

// A started Ethernet port, as its driver has agreed to run it.
struct Device {
  bool is_memif() const { return driver->kind == Driver::Kind::kSharedMemory; }

  // The pool has this many mbufs for each endpoint, beyond what the device's rings hold.
  static constexpr uint32_t kMbufsPerEndpoint = 256;

  uint16_t id = 0;
  std::string name;
  const Driver* driver = nullptr;
  MacAddress mac{};
  uint32_t mtu = 0;  // Of what Flit sends. The port's own may be larger.
  bool sets_mtu = false;
  uint16_t queues = 0;
  rte_eth_conf configuration{};
  uint16_t send_ring = 0;
  uint16_t receive_descriptors = 0;
  uint16_t receive_ring = 0;  // Frames that one queue holds.
  Checksums send_checksums = Checksums::kSoftware;
  Checksums receive_checksums = Checksums::kSoftware;
  rte_mempool* pool = nullptr;  // Every mbuf holds a whole frame.
  uint32_t max_endpoints = 0;
  bool steers = false;
  Gathering gathering = Gathering::kNone;
  rte_mempool* tail_pool = nullptr;  // Its mbufs only point to tails.
  rte_device* hardware = nullptr;
  bool has_interrupts = false;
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
