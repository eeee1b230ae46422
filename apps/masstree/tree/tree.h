// Masstree, the concurrent ordered map behind the service.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "flit/apps/masstree/tree/epoch.h"
#include "flit/apps/masstree/tree/layer.h"
#include "flit/apps/masstree/tree/limbo.h"

namespace flit::masstree {

struct ScanFrom {
  std::optional<std::string_view> start = {};  // Unset: the first key, or in reverse the last.
  bool inclusive = true;
  bool reverse = false;
};

// An ordered map from bytes to bytes, in memcmp order, for any number of threads. Readers take no
// lock and write nothing that is shared. Get, Put and Erase are linearizable.
//
// What a callback is given is valid until it returns. It may use the tree, but nothing that is
// removed meanwhile can be freed, so it should not wait.
class Tree {
 public:
  // The limit bounds the stack, since scans and removals recurse once for each slice of a key.
  static constexpr size_t kLongestKey = 4096;
  static constexpr size_t kLongestValue = UINT32_MAX;

  // Gives whether to go on.
  using Visitor = absl::FunctionRef<bool(std::string_view key, std::string_view value)>;

  // Calls `use` with the value, if there is one.
  template <typename Use>
  bool Get(std::string_view key, Use use) const {
    const EpochPin pin;
    Entry entry;
    if (!Find(key, entry)) return false;
    use(entry.value());
    return true;
  }

  // Speeds up operations on these keys, by overlapping their cache misses in the first layer. Keys
  // past kMostPrefetched are ignored.
  static constexpr size_t kMostPrefetched = Layer::kMostPrefetched;
  void Prefetch(std::span<const std::string_view> keys) const;

  // Each gives whether the key was there before.
  bool Put(std::string_view key, std::string_view value);
  bool Erase(std::string_view key);
  // Like Put, but changes nothing and gives nothing if the tree would take more memory afterwards.
  std::optional<bool> PutWithoutGrowing(std::string_view key, std::string_view value);

  // In order, and no key twice. It is no snapshot: it meets every key that is there throughout, and
  // may or may not meet one that comes or goes meanwhile.
  void Scan(const ScanFrom& from, Visitor visit) const;

  // Writers free what was removed as they go. This frees what the last of them left.
  void Collect() { limbo_.Collect(); }
  size_t uncollected_bytes() const { return limbo_.bytes(); }

  const Layer& top() const { return top_; }

 private:
  bool Find(std::string_view key, Entry& entry) const;

  Layer top_;
  Limbo limbo_;
};

}  // namespace flit::masstree
