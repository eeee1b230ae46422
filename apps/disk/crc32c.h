// The CRC32C checksum.
#pragma once

#include <cstdint>
#include <string_view>

namespace flit::apps {

// Pass the result for earlier bytes to continue it.
uint32_t Crc32c(std::string_view bytes, uint32_t earlier = 0);

}  // namespace flit::apps
