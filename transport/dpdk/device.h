// What Flit has recorded of a DPDK Ethernet port that it started.
#pragma once

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_mempool.h>

#include <cstdint>
#include <string>

#include "flit/transport/dpdk/drivers.h"
#include "flit/transport/dpdk/frame.h"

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

}  // namespace flit::internal
