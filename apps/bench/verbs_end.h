#pragma once

#include <array>
#include <cstdint>

namespace flit::bench {

// What the two ends of the verbs floor tell each other.
struct VerbsEnd {
  std::array<uint8_t, 16> gid;
  uint32_t lid;
  uint32_t queue_number;
};

}  // namespace flit::bench
