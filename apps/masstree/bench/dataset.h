// The benchmark's keys and values. They are printable, and a value shows which key it belongs to,
// so any number of clients can check what any other has written.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace flit::masstree::bench {

inline constexpr size_t kWordBytes = 8;

// Quick, and good enough to choose keys with.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    state_ += 0x9E37'79B9'7F4A'7C15;
    const __uint128_t product = __uint128_t{state_} * (state_ ^ 0xD1B5'4A32'D192'ED03);
    return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  }
  uint64_t Below(uint64_t bound) {
    return static_cast<uint64_t>(__uint128_t{Next()} * bound >> 64);
  }
  double Unit() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

// Eight characters that spell 48 bits.
class Word {
 public:
  static constexpr uint64_t kMask = (uint64_t{1} << 48) - 1;

  Word() = default;
  explicit Word(uint64_t bits) {
    constexpr std::string_view kDigits =
        "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    uint64_t bytes = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kWordBytes; ++i, bits >>= 6) bytes = bytes << 8 | kDigits[bits & 63];
    std::memcpy(bytes_.data(), &bytes, kWordBytes);
  }

  std::string_view text() const { return {bytes_.data(), kWordBytes}; }

 private:
  std::array<char, kWordBytes> bytes_ = {};
};

// Different for every number up to Word::kMask, and in no order.
inline Word KeyOf(uint64_t number) {
  uint64_t bits = (number + 1) * 0x9E37'79B9'7F4B & Word::kMask;
  bits ^= bits >> 24;
  return Word(bits * 0xC2B2'AE3D'27D5 & Word::kMask);
}

// For a key of eight bytes. Its last character is the version, modulo 64, and the others are a hash
// of the key and of the value's size.
inline Word TagOf(std::string_view key, size_t size = kWordBytes, uint64_t version = 0) {
  uint64_t bytes;
  std::memcpy(&bytes, key.data(), kWordBytes);
  return Word((Random(bytes).Next() + size) << 6 | (version & 63));
}

// The tag, over and over. `size` is at least kWordBytes.
inline void MakeValue(std::string_view key, uint64_t version, size_t size, std::string& value) {
  const Word tag = TagOf(key, size, version);
  value.resize(size);
  for (size_t at = 0; at < size; at += kWordBytes) tag.text().copy(&value[at], size - at);
}

// Whether it is a whole value of that key, of any size, and of any version unless one is given.
inline bool IsValueOf(std::string_view key, std::string_view value,
                      std::optional<uint64_t> version = {}) {
  if (key.size() != kWordBytes || value.size() < kWordBytes) return false;
  const Word tag = TagOf(key, value.size(), version.value_or(0));
  return std::memcmp(tag.text().data(), value.data(), kWordBytes - 1) == 0 &&
         (!version || tag.text().back() == value[kWordBytes - 1]) &&
         value.starts_with(value.substr(kWordBytes));
}

}  // namespace flit::masstree::bench
