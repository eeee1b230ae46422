// SipHash-2-4 of whole little-endian words, so that sessions without keys need no crypto library.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace flit::internal {

uint64_t SipHash(const std::array<uint64_t, 2>& key, std::span<const uint64_t> words);

}  // namespace flit::internal
