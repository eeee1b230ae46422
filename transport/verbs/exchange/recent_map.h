// A map that remembers at least the `capacity` keys that were used last, and at most twice as many.
// Each call invalidates what earlier ones returned.
#pragma once

#include <cstddef>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace flit::internal::verbs {

template <typename Key, typename Value>
class RecentMap {
 public:
  explicit RecentMap(size_t capacity) : capacity_(capacity) {}

  Value* Find(const Key& key) {
    if (const auto found = young_.find(key); found != young_.end()) return &found->second;
    auto node = old_.extract(key);
    return node ? &Insert(key, std::move(node.mapped())) : nullptr;
  }

  // The key must be absent.
  Value& Insert(const Key& key, Value value) {
    if (young_.size() >= capacity_) old_ = std::exchange(young_, {});
    return young_.emplace(key, std::move(value)).first->second;
  }

  size_t size() const { return young_.size() + old_.size(); }

 private:
  const size_t capacity_;
  absl::flat_hash_map<Key, Value> young_;
  absl::flat_hash_map<Key, Value> old_;
};

}  // namespace flit::internal::verbs
