// The behaviours of real NICs and their drivers that the strict driver can have. Each is taken from
// the driver's source in DPDK 22.11.
#pragma once

#include <cstdint>
#include <string_view>

namespace flit::testing::strict {

// When the driver frees a frame that has left.
enum class Freeing : uint8_t {
  kWhenSlotIsReused,
  kInRequestedBatches,  // It asks for a completion after 32 buffers, and looks at the next send.
  kPastThreshold,       // It looks at a send while 64 descriptors are out.
};
enum class Cleanup : uint8_t { kNone, kSound, kFreesUnsentFrames };
enum class Rules : uint8_t { kRefused, kSound, kHarmful };
enum class Interrupts : uint8_t {
  kNone,
  kVectors,
  kVectorsOffByOne,  // With several queues, each is switched by the number of the next.
  kEvents,           // A queue fires again only after its event has been taken.
  kHarmful,
};

struct Model {
  std::string_view name;  // As $FLIT_TEST_DRIVER gives it.
  const char* driver_name = "";
  Freeing freeing = Freeing::kWhenSlotIsReused;
  Cleanup cleanup = Cleanup::kNone;
  Rules rules = Rules::kRefused;
  Interrupts interrupts = Interrupts::kNone;
  uint16_t max_mtu = 9600;
  bool has_set_mtu = true;
  bool ignores_configured_mtu = false;
  bool has_reset = true;
  bool has_watchdog = false;   // Only its timer notices that the device has hung.
  bool is_bifurcated = false;  // Unless it is isolated, it takes the kernel's frames.
  bool is_routed = false;      // Addresses are /32, and only the gateway answers ARP.
};

inline constexpr Model kModels[] = {
    {.name = "ice",
     .driver_name = "net_ice",
     .cleanup = Cleanup::kFreesUnsentFrames,
     .rules = Rules::kSound,
     .interrupts = Interrupts::kVectors},
    {.name = "ixgbe",
     .driver_name = "net_ixgbe",
     .cleanup = Cleanup::kFreesUnsentFrames,
     .interrupts = Interrupts::kVectorsOffByOne},
    {.name = "mlx5",
     .driver_name = "mlx5_pci",
     .freeing = Freeing::kInRequestedBatches,
     .rules = Rules::kSound,
     .interrupts = Interrupts::kEvents,
     .has_reset = false,
     .is_bifurcated = true},
    {.name = "bnxt",
     .driver_name = "net_bnxt",
     .freeing = Freeing::kPastThreshold,
     .rules = Rules::kHarmful,
     .has_reset = false},
    {.name = "ena",
     .driver_name = "net_ena",
     .cleanup = Cleanup::kSound,
     .interrupts = Interrupts::kVectors,
     .ignores_configured_mtu = true,
     .has_watchdog = true},
    {.name = "gve",
     .driver_name = "net_gve",
     .max_mtu = 1460,
     .ignores_configured_mtu = true,
     .has_reset = false,
     .is_routed = true},
    // It offers every fast path, and each is broken.
    {.name = "unknown",
     .driver_name = "net_never_seen",
     .cleanup = Cleanup::kFreesUnsentFrames,
     .rules = Rules::kHarmful,
     .interrupts = Interrupts::kHarmful,
     .has_set_mtu = false},
};

// The one that $FLIT_TEST_DRIVER names.
const Model& TheModel();

}  // namespace flit::testing::strict
