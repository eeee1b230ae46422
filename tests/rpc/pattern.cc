#include "flit/tests/rpc/pattern.h"

#include <cstring>

namespace flit::testing {
namespace {

uint64_t Word(uint64_t seed, size_t offset) {
  const uint64_t mixed = (seed * 0x1'0000'0001 + offset + 1) * 0x9E37'79B9'7F4A'7C15;
  return mixed ^ mixed >> 29;
}

}  // namespace

void FillPattern(std::span<std::byte> bytes, uint64_t seed) {
  size_t offset = 0;
  for (; offset + 8 <= bytes.size(); offset += 8) {
    const uint64_t word = Word(seed, offset);
    std::memcpy(&bytes[offset], &word, 8);
  }
  for (; offset < bytes.size(); ++offset) bytes[offset] = std::byte(Word(seed, offset));
}

bool HasPattern(std::span<const std::byte> bytes, uint64_t seed) {
  size_t offset = 0;
  for (; offset + 8 <= bytes.size(); offset += 8) {
    const uint64_t word = Word(seed, offset);
    if (std::memcmp(&bytes[offset], &word, 8) != 0) return false;
  }
  for (; offset < bytes.size(); ++offset) {
    if (bytes[offset] != std::byte(Word(seed, offset))) return false;
  }
  return true;
}

}  // namespace flit::testing
