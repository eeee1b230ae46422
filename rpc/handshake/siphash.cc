#include "flit/rpc/handshake/siphash.h"

#include <bit>

namespace flit::internal {
namespace {

void Rounds(std::array<uint64_t, 4>& v, int count) {
  for (int i = 0; i < count; ++i) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = std::rotl(v[1], 13) ^ v[0];
    v[3] = std::rotl(v[3], 16) ^ v[2];
    v[0] = std::rotl(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = std::rotl(v[1], 17) ^ v[2];
    v[3] = std::rotl(v[3], 21) ^ v[0];
    v[2] = std::rotl(v[2], 32);
  }
}

void Absorb(std::array<uint64_t, 4>& v, uint64_t word) {
  v[3] ^= word;
  Rounds(v, 2);
  v[0] ^= word;
}

}  // namespace

uint64_t SipHash(const std::array<uint64_t, 2>& key, std::span<const uint64_t> words) {
  std::array<uint64_t, 4> v = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                               key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
  for (const uint64_t word : words) Absorb(v, word);
  Absorb(v, uint64_t{words.size_bytes()} << 56);
  v[2] ^= 0xFF;
  Rounds(v, 4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

}  // namespace flit::internal
