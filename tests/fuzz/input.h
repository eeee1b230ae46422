// A fuzzer's bytes, read as decisions. Past the end, everything is zero.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

namespace flit::testing {

inline void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "violated: %s\n", what);
  std::abort();
}

class FuzzInput {
 public:
  FuzzInput(const uint8_t* data, size_t size) : left_(std::as_bytes(std::span(data, size))) {}

  bool empty() const { return left_.empty(); }

  std::span<const std::byte> Bytes(size_t most) {
    const std::span<const std::byte> taken = left_.first(std::min(most, left_.size()));
    left_ = left_.subspan(taken.size());
    return taken;
  }

  template <typename T = uint8_t>
  T Take() {
    T value = 0;
    std::ranges::copy(Bytes(sizeof(T)), reinterpret_cast<std::byte*>(&value));
    return value;
  }

  // Mostly a small number, since those name the slots, calls and offsets that exist.
  uint32_t Number() {
    const uint8_t first = Take();
    if (first < 160) return first % 16;
    if (first < 240) return Take<uint16_t>();
    return first < 250 ? Take<uint16_t>() * 4 : Take<uint32_t>();
  }

 private:
  std::span<const std::byte> left_;
};

}  // namespace flit::testing
