// What the kernel says of one of its network interfaces.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace flit::internal {

struct KernelInterface {
  // NOT_FOUND if there is none.
  static absl::StatusOr<KernelInterface> Named(const std::string& name);
  static absl::StatusOr<KernelInterface> AtIndex(unsigned index);

  std::string name;
  unsigned index = 0;
  bool is_up = false;
  bool is_ethernet = false;
  uint32_t mtu = 0;
  // Queues that both receive and send, and those that only receive. Both are zero if it does not
  // say.
  uint32_t paired_queues = 0;
  uint32_t receive_queues = 0;
  std::string address;  // Its first for IPv4, such as "10.0.0.1/24"; or empty.
  std::string gateway;  // That of its default route; or empty.
};

}  // namespace flit::internal
