#pragma once

#include <rte_mempool.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "flit/transport/dpdk/frame.h"

namespace flit::internal {

enum class Checksums : uint8_t {
  kNone,  // Shared memory corrupts nothing.
  kSoftware,
  kDevice,
};

// A started Ethernet port, as its driver has agreed to run it.
struct Device {
  // The pool has this many mbufs for each endpoint, beyond what the device's rings hold.
  static constexpr uint32_t kMbufsPerEndpoint = 256;

  uint16_t id = 0;
  std::string name;
  bool is_memif = false;
  MacAddress mac{};
  uint32_t mtu = 0;
  uint16_t queues = 0;
  uint16_t receive_ring = 0;  // Frames that one queue holds.
  Checksums send_checksums = Checksums::kSoftware;
  Checksums receive_checksums = Checksums::kSoftware;
  rte_mempool* pool = nullptr;  // Every mbuf holds a whole frame.
  uint32_t max_endpoints = 0;
};

// `port` is a device's name, a port number, or empty for the first port.
absl::StatusOr<uint16_t> FindDevice(const std::string& port);

// An `mtu` of zero keeps the port's own.
absl::StatusOr<Device> StartDevice(uint16_t id, uint32_t mtu, uint16_t queues);

bool LinkIsUp(const Device& device);

}  // namespace flit::internal
