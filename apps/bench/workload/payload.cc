#include "flit/apps/bench/workload/payload.h"

#include <cstring>

namespace flit::bench {
namespace {

// Odd, so that no two calls have the same key and no two words of a payload are the same.
constexpr uint64_t kCallStep = 0x9E37'79B9'7F4A'7C15;
constexpr uint64_t kWordStep = 0xD1B5'4A32'D192'ED03;
constexpr size_t kWordBytes = sizeof(uint64_t);

uint64_t KeyOf(uint64_t call) { return (call + 1) * kCallStep; }

bool Matches(std::span<const std::byte> payload, uint64_t word) {
  uint64_t difference = 0;
  size_t offset = 0;
  for (; offset + kWordBytes <= payload.size(); offset += kWordBytes, word += kWordStep) {
    uint64_t found;
    std::memcpy(&found, &payload[offset], kWordBytes);
    difference |= found ^ word;
  }
  const size_t rest = payload.size() - offset;
  return difference == 0 && (rest == 0 || std::memcmp(&payload[offset], &word, rest) == 0);
}

}  // namespace

void FillPayload(std::span<std::byte> payload, uint64_t call) {
  uint64_t word = KeyOf(call);
  size_t offset = 0;
  for (; offset + kWordBytes <= payload.size(); offset += kWordBytes, word += kWordStep) {
    std::memcpy(&payload[offset], &word, kWordBytes);
  }
  if (offset != payload.size()) std::memcpy(&payload[offset], &word, payload.size() - offset);
}

bool IsPayloadOf(std::span<const std::byte> payload, uint64_t call) {
  return Matches(payload, KeyOf(call));
}

bool MatchesItsKey(std::span<const std::byte> payload) {
  if (payload.size() <= kPayloadKeyBytes) return true;
  uint64_t key;
  std::memcpy(&key, payload.data(), kPayloadKeyBytes);
  return Matches(payload, key);
}

}  // namespace flit::bench
