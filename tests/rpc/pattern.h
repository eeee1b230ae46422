// Bytes that differ with the seed and with the position, so that a misplaced piece shows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace flit::testing {

void FillPattern(std::span<std::byte> bytes, uint64_t seed);
bool HasPattern(std::span<const std::byte> bytes, uint64_t seed);

}  // namespace flit::testing
