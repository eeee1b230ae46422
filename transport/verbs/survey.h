#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/gid.h"
#include "flit/transport/verbs/verbs.h"

// What RDMA devices a machine has, and which of them RegisterVerbs() would use.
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
};

struct DeviceInfo {
  std::string name;
  bool software = false;  // Soft-RoCE.
  absl::Status problem;   // Why the device cannot be used at all. It then has no ports.
  std::vector<PortInfo> ports;
};

// Empty on a machine without devices, or whose kernel has no RDMA support.
absl::StatusOr<std::vector<DeviceInfo>> SurveyDevices();

struct Choice {
  std::string device;
  bool software = false;
  PortInfo port;
  GidInfo gid;
  uint32_t mtu = 0;
};

// Prefers hardware to Soft-RoCE, then InfiniBand or IPv4 to IPv6 and that to a link-local address,
// then the first. The errors are those of RegisterVerbs(), and each is one line.
absl::StatusOr<Choice> Choose(std::span<const DeviceInfo> devices, const VerbsOptions& options);

}  // namespace flit::internal::verbs
