// The address that the two ends of the verbs floor exchange before they send.
#pragma once

#include <array>
#include <cstdint>

namespace flit::bench {

struct VerbsEnd {
  std::array<uint8_t, 16> gid;
  uint32_t lid;
  uint32_t queue_number;
};

}  // namespace flit::bench
