#include "flit/apps/disk/crc32c.h"

#include <isa-l/crc.h>

namespace flit::apps {

uint32_t Crc32c(std::string_view bytes, uint32_t earlier) {
  constexpr size_t kMostAtOnce = 1 << 30;  // The length is an int.
  uint32_t state = ~earlier;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kMostAtOnce);
    auto* const data = reinterpret_cast<unsigned char*>(const_cast<char*>(part.data()));
    state = crc32_iscsi(data, static_cast<int>(part.size()), state);
    bytes.remove_prefix(part.size());
  }
  return ~state;
}

}  // namespace flit::apps
