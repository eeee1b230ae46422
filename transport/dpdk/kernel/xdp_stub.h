// An XDP program that passes every frame to the kernel, as a file for DPDK's AF_XDP driver.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"

namespace flit::internal {

// The driver puts its sockets in the map of this name.
inline constexpr char kXdpSocketMap[] = "xsks_map";

// Without a file, the driver attaches a program that takes all of the kernel's traffic. And it
// leaves any program attached if the process dies. So this one only stands in, until XdpFilter
// replaces it. The file is in memory, and is made here so that building Flit needs no BPF compiler.
absl::StatusOr<UniqueFd> MakeXdpStub(uint32_t queues);

}  // namespace flit::internal
