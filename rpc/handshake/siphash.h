#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace flit::internal {

// SipHash-2-4 of whole little-endian words. Here so that plain sessions need no crypto library.
uint64_t SipHash(const std::array<uint64_t, 2>& key, std::span<const uint64_t> words);

}  // namespace flit::internal
