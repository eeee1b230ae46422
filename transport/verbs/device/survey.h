// What RDMA devices a machine has, and which of them RegisterVerbs() would use.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/device/port_info.h"
#include "flit/transport/verbs/verbs.h"

namespace flit::internal::verbs {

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
