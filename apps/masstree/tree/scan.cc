// Ordered scans of a tree, which run beside writers without locks.

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "flit/apps/masstree/tree/tree.h"

namespace flit::masstree {
namespace {

// A leaf as it was at one instant.
struct Snapshot {
  // False if the layer has been removed.
  bool Take(const Layer& layer, Slice slice) {
    for (Leaf* near = next;;) {
      const auto [leaf, seen] = layer.Sight(slice, near);
      if (leaf == nullptr) return false;
      const Permutation order = leaf->permutation.Load();
      size = order.size();
      for (int rank = 0; rank < size; ++rank) entries[rank] = leaf->At(order, rank);
      first = leaf->first;
      last = leaf->last.Load();
      next = leaf->next.Load();
      if (leaf->version.Unchanged(seen)) return true;
      near = leaf;
    }
  }

  std::array<Entry, Leaf::kSlots> entries;
  int size = 0;
  Slice first = 0;
  Slice last = 0;
  Leaf* next = nullptr;
};

// In each layer, moves a cursor over the slices, one leaf at a time. However the leaves change,
// each slice is read exactly once, though not all at the same instant.
class Scanner {
 public:
  Scanner(const ScanFrom& from, Tree::Visitor visit) : from_(from), visit_(visit) {}

  // `bounded` means that the path to this layer equals the start key so far. Returns whether to go
  // on.
  bool ScanLayer(const Layer& layer, size_t offset, bool bounded) {
    const Place edge = from_.reverse ? Place{kLastSlice, Place::kGoesOn} : Place{};
    Place cursor = bounded ? Place::Of(from_.start->substr(offset)) : edge;
    for (Snapshot leaf; leaf.Take(layer, cursor.slice); bounded = false) {
      const std::span<Entry> entries = std::span(leaf.entries).first(leaf.size);
      if (from_.reverse) {
        std::ranges::reverse(entries);
        leaf.next = nullptr;
      }
      Prefetch(entries, leaf.next);
      for (const Entry& entry : entries) {
        if (from_.reverse ? entry.place > cursor : entry.place < cursor) continue;
        if (!Visit(entry, offset, bounded && entry.place == cursor)) return false;
      }
      if (from_.reverse ? leaf.first == 0 : leaf.last == kLastSlice) break;
      cursor = {from_.reverse ? leaf.first - 1 : leaf.last + 1, edge.length};
    }
    return true;
  }

 private:
  static void Prefetch(std::span<const Entry> entries, const Leaf* next) {
    if (next != nullptr) next->Prefetch();
    for (const Entry& entry : entries) {
      if (entry.has_record()) __builtin_prefetch(entry.record());
    }
  }

  bool Visit(const Entry& entry, size_t offset, bool at_start) {
    const uint64_t bytes = __builtin_bswap64(entry.place.slice);
    std::memcpy(&key_[offset], &bytes, kSliceBytes);
    const size_t after = offset + kSliceBytes;
    if (entry.has_layer()) return ScanLayer(*entry.layer(), after, at_start);
    size_t size = offset + entry.place.length;
    if (entry.place.goes_on()) {
      size = after + entry.record()->KeyFrom(after).copy(&key_[after], key_.size() - after);
    }
    const std::string_view key(key_.data(), size);
    return (at_start && IsBeforeStart(key)) || visit_(key, entry.value());
  }

  bool IsBeforeStart(std::string_view key) const {
    const int order = key.compare(*from_.start);
    if (order == 0) return !from_.inclusive;
    return from_.reverse ? order > 0 : order < 0;
  }

  const ScanFrom& from_;
  Tree::Visitor visit_;
  std::array<char, Tree::kLongestKey + kSliceBytes> key_;
};

}  // namespace

void Tree::Scan(const ScanFrom& from, Visitor visit) const {
  const EpochPin pin;
  Scanner(from, visit).ScanLayer(top_, 0, from.start.has_value());
}

}  // namespace flit::masstree
