// Opens an RDMA device, and reads the state and the GIDs of its ports.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/device/gid.h"
#include "flit/transport/verbs/device/owned.h"

namespace flit::internal::verbs {

enum class LinkLayer : uint8_t { kInfiniBand = 1, kEthernet = 2 };
enum class GidType : uint8_t { kInfiniBand, kRoceV1, kRoceV2 };
// An InfiniBand port that has a link stays initializing until a subnet manager configures it.
enum class PortState : uint8_t { kDown, kInitializing, kActive };

const char* NameOf(LinkLayer link_layer);
const char* NameOf(GidType type);
const char* NameOf(PortState state);

struct GidInfo {
  uint32_t index = 0;
  GidType type = GidType::kInfiniBand;
  Gid address;
  std::string interface;  // Empty on InfiniBand.
};

struct PortInfo {
  uint8_t number = 0;
  PortState state = PortState::kDown;
  LinkLayer link_layer = LinkLayer::kInfiniBand;
  uint32_t active_mtu = 0;  // In bytes.
  uint16_t lid = 0;         // Zero on Ethernet.
  std::vector<GidInfo> gids;
  uint16_t partition = 0;  // The index of the P_Key to use.
};

// The first P_Key with full membership, since two limited members cannot reach each other.
uint16_t ChoosePartition(std::span<const uint16_t> keys);

absl::StatusOr<Owned<ibv_context>> OpenContext(const std::string& device);

// The port as it is now. Makes system calls.
absl::StatusOr<PortInfo> QueryPort(ibv_context* context, uint8_t number);

}  // namespace flit::internal::verbs
