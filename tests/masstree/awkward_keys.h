// Generates keys that stress the tree's slices and layers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "flit/tests/sim/dice.h"

namespace flit::testing {

enum class KeyShape : uint8_t {
  kZeros,         // Told apart by length alone.
  kExtremes,      // Of the least and the greatest bytes, around the ends of slices.
  kSharedPrefix,  // Many layers of one entry, and then a large one.
  kBranching,     // Small layers, at every depth.
  kCounting,      // Neighbouring slices.
  kRandom,
};

inline constexpr std::array kKeyShapes = {KeyShape::kZeros,        KeyShape::kExtremes,
                                          KeyShape::kSharedPrefix, KeyShape::kBranching,
                                          KeyShape::kCounting,     KeyShape::kRandom};

inline std::string RandomBytes(Dice& dice, size_t size, std::string_view alphabet = {}) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) {
    byte = alphabet.empty() ? static_cast<char>(dice.Below(256))
                            : alphabet[dice.Below(alphabet.size())];
  }
  return bytes;
}

// Sorted and distinct: `count` of them, or fewer if the shape has few.
inline std::vector<std::string> AwkwardKeys(Dice& dice, KeyShape shape, size_t count) {
  const std::string prefix = RandomBytes(dice, dice.Scale(200));
  const auto draw = [&]() -> std::string {
    switch (shape) {
      case KeyShape::kZeros:
        return std::string(dice.Below(70), '\0');
      case KeyShape::kExtremes:
        return RandomBytes(dice, dice.Below(19), {"\0\0\0\xff\xff\x80", 6});
      case KeyShape::kSharedPrefix:
        return dice.Chance(0.05) ? prefix.substr(0, dice.Below(prefix.size()))
                                 : prefix + RandomBytes(dice, dice.Below(12));
      case KeyShape::kBranching: {
        std::string key;
        for (uint64_t n = dice.Below(8); n > 0; --n) key.append(8, "abc"[dice.Below(3)]);
        return key + RandomBytes(dice, dice.Below(3), "abc");
      }
      case KeyShape::kCounting: {
        const uint64_t number = __builtin_bswap64(dice.Below(count) - count / 2);
        return {reinterpret_cast<const char*>(&number), sizeof(number)};
      }
      case KeyShape::kRandom:
        break;
    }
    return RandomBytes(dice, dice.Below(30));
  };
  std::vector<std::string> keys(count);
  std::ranges::generate(keys, draw);
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

}  // namespace flit::testing
