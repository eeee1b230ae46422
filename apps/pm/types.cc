#include "flit/apps/pm/types.h"

#include <array>

#include "flit/apps/disk/crc32c.h"
#include "flit/apps/support/bytes.h"

namespace flit::pm {

const char* NameOf(FlushType type) {
  return std::array{"visibility", "persistence", "deep"}.at(static_cast<size_t>(type));
}

const char* NameOf(Durability durability) {
  return std::array{"none", "emulated", "file-sync", "persistent-memory"}.at(
      static_cast<size_t>(durability));
}

const char* NameOf(Path path) {
  return std::array{"rpc", "one-sided", "native"}.at(static_cast<size_t>(path));
}

uint32_t Crc32c(std::span<const std::byte> bytes, uint32_t earlier) {
  return apps::Crc32c(apps::AsText(bytes), earlier);
}

}  // namespace flit::pm
