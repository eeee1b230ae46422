#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace flit::masstree::bench {

// What the only writer of a store knows of each key's version. Updates that overlap may take effect
// in either order, so after them it knows nothing until the next.
class Versions {
 public:
  // Of the keys past these it knows nothing.
  explicit Versions(uint64_t keys) : keys_(keys) {}

  // Gives the version to write.
  uint32_t BeginUpdate(uint64_t number) {
    if (number >= keys_.size()) return ++others_;
    Key& key = keys_[number];
    key.overlapped = key.under_way++ > 0;
    return ++key.latest;
  }

  void EndUpdate(uint64_t number) {
    if (number < keys_.size()) --keys_[number].under_way;
  }

  std::optional<uint32_t> Known(uint64_t number) const {
    if (number >= keys_.size()) return std::nullopt;
    const Key& key = keys_[number];
    return key.under_way > 0 || key.overlapped ? std::nullopt : std::optional(key.latest);
  }

 private:
  struct Key {
    uint32_t latest = 0;
    uint16_t under_way = 0;
    bool overlapped = false;
  };

  std::vector<Key> keys_;
  uint32_t others_ = 0;
};

}  // namespace flit::masstree::bench
