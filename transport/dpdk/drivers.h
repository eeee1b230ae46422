// What Flit knows of each DPDK driver. A driver that is not listed gets no fast path.
#pragma once

#include <cstdint>
#include <string_view>

namespace flit::internal {

// How a driver comes to free a payload that was lent to it. Flit keeps the payload until it has.
enum class Lending : uint8_t {
  kNever,         // Flit copies every payload.
  kAtOnce,        // The driver is software, and copies it as it takes the frame.
  kLaterSends,    // A later send frees it, once `fillers` more frames have followed.
  kLowThreshold,  // The same, if the queue was set up to look at every send.
  kStatusQuery,   // The same, and asking for a descriptor's status does as well as a send.
  kCleanup,       // rte_eth_tx_done_cleanup frees it.
};

// What an idle endpoint can sleep on.
enum class Waking : uint8_t {
  kNever,    // It takes naps.
  kVfio,     // An interrupt for each queue, if the device is bound to vfio-pci.
  kEvents,   // A queue of events, from which disabling the interrupt takes one.
  kQueue,    // The queue's own descriptor, which is readable while it holds a frame.
  kSockets,  // The same, but the driver does not tell its descriptors.
};

struct Driver {
  enum class Kind : uint8_t { kNic, kSoftware, kSharedMemory, kXdp };

  std::string_view name;
  Kind kind = Kind::kNic;
  Lending lending = Lending::kNever;
  uint16_t fillers = 0;
  Waking waking = Waking::kNever;
  uint16_t most_waking_queues = UINT16_MAX;
  // It can steer by rte_flow rules, if creating one succeeds.
  bool steers = false;
  // The kernel drives the same port. Flit gets only what its rules name, and no IOMMU is needed.
  bool is_bifurcated = false;
  // Its watchdog is an rte_timer of the thread that started the port.
  bool has_watchdog = false;
  bool has_send_checksums = true;  // If it says so.
  uint16_t receive_ring = 0;       // If it ignores the size that it is given.
};

const Driver& DriverNamed(std::string_view name);

}  // namespace flit::internal
