// Tracks which version of each key a read may return.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace flit::masstree::bench {

// What a store's only writer knows about each key's version. Overlapping updates may take effect in
// either order, so after them the version is unknown until the next update.
class Versions {
 public:
  // Versions are tracked only for the first `keys` keys.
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
