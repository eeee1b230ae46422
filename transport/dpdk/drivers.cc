// Each entry rests on the driver's source in DPDK 22.11, and docs/transports.md says which have
// run.
#include "flit/transport/dpdk/drivers.h"

#include <algorithm>

namespace flit::internal {
namespace {

using Kind = Driver::Kind;

// It asks for a completion once 32 buffers have been posted since the last.
constexpr Driver Mlx5(std::string_view name) {
  return {.name = name,
          .lending = Lending::kStatusQuery,
          .fillers = 32,
          .waking = Waking::kEvents,
          .steers = true,
          .is_bifurcated = true};
}

// Payloads are copied for all of Intel's drivers. Their rte_eth_tx_done_cleanup can free frames
// that have yet to leave, and otherwise a frame is freed only when its descriptor is used again.
constexpr Driver kDrivers[] = {
    {.name = "net_ice", .waking = Waking::kVfio, .steers = true},
    {.name = "net_i40e", .waking = Waking::kVfio, .steers = true},
    {.name = "net_iavf", .waking = Waking::kVfio},
    // It gives queue N the vector N + 1, but switches the vector N for it.
    {.name = "net_ixgbe", .waking = Waking::kVfio, .most_waking_queues = 1},

    Mlx5("mlx5_pci"),
    Mlx5("mlx5_auxiliary"),
    // It cannot register memory that is not DPDK's own.
    {.name = "net_mlx4", .is_bifurcated = true},
    // It looks for completions while 64 descriptors are out. A rule moves its queue to a virtual
    // NIC of its own, and no rule may name the first queue.
    {.name = "net_bnxt", .lending = Lending::kLaterSends, .fillers = 64},

    {.name = "net_ena",
     .lending = Lending::kCleanup,
     .waking = Waking::kVfio,
     .has_watchdog = true},
    {.name = "net_virtio",
     .lending = Lending::kLowThreshold,
     .fillers = 8,
     .waking = Waking::kVfio},

    {.name = "net_af_xdp", .kind = Kind::kXdp, .waking = Waking::kSockets, .receive_ring = 1024},
    // Its argument `framecnt` may make the ring larger.
    {.name = "net_af_packet",
     .kind = Kind::kSoftware,
     .lending = Lending::kAtOnce,
     .receive_ring = 512},
    // Its checksum offload is software too, and is wrong after a segment of odd length.
    {.name = "net_tap",
     .kind = Kind::kSoftware,
     .lending = Lending::kAtOnce,
     .waking = Waking::kQueue,
     .steers = true,
     .has_send_checksums = false},
    {.name = "net_memif", .kind = Kind::kSharedMemory},
};

}  // namespace

const Driver& DriverNamed(std::string_view name) {
  static constexpr Driver kUnknown;
  const Driver* const found = std::ranges::find(kDrivers, name, &Driver::name);
  return found != std::end(kDrivers) ? *found : kUnknown;
}

}  // namespace flit::internal
