#include "flit/apps/masstree/tree/tree.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "flit/apps/masstree/tree/change.h"

namespace flit::masstree {
namespace {

// A place in a layer, with its leaf locked.
struct Spot {
  Spot(Layer& layer, Place place) : leaf(layer.Lock(place.slice)) {
    if (leaf == nullptr) return;
    const Permutation order = leaf->permutation.Load();
    const Leaf::Position position = leaf->Find(order, place);
    rank = position.rank;
    if (position.found) entry = leaf->At(order, rank);
  }

  Leaf* leaf;  // Null: the layer has been removed.
  int rank = 0;
  std::optional<Entry> entry;
};

// Moves a long key into a layer of its own, where another that shares its slice can join it.
Layer* PushDown(const Spot& spot, size_t offset) {
  Entry moved = *spot.entry;
  moved.place = Place::Of(moved.record()->KeyFrom(offset + kSliceBytes));
  auto* layer = new Layer(moved);
  spot.leaf->Replace(spot.rank, {.place = spot.entry->place,
                                 .form = Entry::kLayer,
                                 .payload = std::bit_cast<uint64_t>(layer)});
  return layer;
}

enum class Erased : uint8_t { kNothing, kKey, kKeyAndLeaf, kLayerWasGone };

Erased Removed(bool emptied_leaf) { return emptied_leaf ? Erased::kKeyAndLeaf : Erased::kKey; }

Erased DropLayerIfEmpty(Layer& outer, Place place, Layer* inner, Change& change) {
  const Spot spot(outer, place);
  if (spot.leaf == nullptr) return Erased::kKey;
  if (!spot.entry || !spot.entry->has_layer() || spot.entry->layer() != inner ||
      !inner->CloseIfEmpty(change)) {
    spot.leaf->version.Unlock();
    return Erased::kKey;
  }
  const bool emptied = outer.Remove(spot.leaf, spot.rank, change);
  change.Retire(inner);
  return Removed(emptied);
}

// Without a lock, so that writers of keys with one prefix do not queue on the way down.
Layer* InnerLayer(const Layer& layer, Place place) {
  if (!place.goes_on()) return nullptr;
  const auto [leaf, seen] = layer.Sight(place.slice);
  if (leaf == nullptr) return nullptr;
  const Permutation order = leaf->permutation.Load();
  const Leaf::Position position = leaf->Find(order, place);
  if (!position.found) return nullptr;
  const Entry entry = leaf->At(order, position.rank);
  return entry.has_layer() && leaf->version.Unchanged(seen) ? entry.layer() : nullptr;
}

Erased EraseFrom(Layer& layer, std::string_view key, size_t offset, Change& change) {
  const Place place = Place::Of(key.substr(offset));
  Layer* inner = InnerLayer(layer, place);
  if (inner == nullptr) {
    const Spot spot(layer, place);
    if (spot.leaf == nullptr) return Erased::kLayerWasGone;
    if (spot.entry && !spot.entry->has_layer() && spot.entry->Holds(key, offset)) {
      const bool emptied = layer.Remove(spot.leaf, spot.rank, change);
      if (spot.entry->has_record()) change.Retire(spot.entry->record());
      return Removed(emptied);
    }
    spot.leaf->version.Unlock();
    if (!spot.entry || !spot.entry->has_layer()) return Erased::kNothing;
    inner = spot.entry->layer();
  }
  const Erased erased = EraseFrom(*inner, key, offset + kSliceBytes, change);
  return erased == Erased::kKeyAndLeaf ? DropLayerIfEmpty(layer, place, inner, change) : erased;
}

bool WouldGrow(const Spot& spot, std::string_view key, size_t offset, std::string_view value) {
  const size_t needed = Entry::RecordBytesFor(key, offset, value);
  if (!spot.entry) return needed > 0 || spot.leaf->permutation.Load().full();
  if (spot.entry->has_layer()) return false;  // The layer below decides.
  if (!spot.entry->Holds(key, offset)) return true;
  return needed > (spot.entry->has_record() ? spot.entry->record()->footprint() : 0);
}

enum class Stored : uint8_t { kAdded, kReplaced, kWouldGrow, kLayerWasGone };

Stored PutInto(Layer& top, std::string_view key, std::string_view value, bool may_grow,
               Change& change) {
  Layer* layer = &top;
  for (size_t offset = 0;; offset += kSliceBytes) {
    const Place place = Place::Of(key.substr(offset));
    if (Layer* inner = InnerLayer(*layer, place)) {
      layer = inner;
      continue;
    }
    const Spot spot(*layer, place);
    if (spot.leaf == nullptr) return Stored::kLayerWasGone;
    if (!may_grow && WouldGrow(spot, key, offset, value)) [[unlikely]] {
      spot.leaf->version.Unlock();
      return Stored::kWouldGrow;
    }
    if (!spot.entry) {
      layer->Insert(spot.leaf, spot.rank, Entry::For(key, offset, value));
      return Stored::kAdded;
    }
    if (!spot.entry->has_layer() && spot.entry->Holds(key, offset)) {
      spot.leaf->Replace(spot.rank, Entry::For(key, offset, value));
      spot.leaf->version.Unlock();
      if (spot.entry->has_record()) change.Retire(spot.entry->record());
      return Stored::kReplaced;
    }
    layer = spot.entry->has_layer() ? spot.entry->layer() : PushDown(spot, offset);
    spot.leaf->version.Unlock();
  }
}

}  // namespace

bool Tree::Find(std::string_view key, Entry& entry) const {
  const Layer* layer = &top_;
  for (size_t offset = 0;;) {
    const Place place = Place::Of({key.data() + offset, key.size() - offset});
    const auto [leaf, seen] = layer->Sight(place.slice);
    if (leaf == nullptr) [[unlikely]] {
      layer = &top_;
      offset = 0;
      continue;
    }
    const Permutation order = leaf->permutation.Load();
    const Leaf::Position position = leaf->Find(order, place);
    if (position.found) entry = leaf->At(order, position.rank);
    if (!leaf->version.Unchanged(seen)) continue;
    if (!position.found) return false;
    if (!entry.has_layer()) return entry.Holds(key, offset);
    layer = entry.layer();
    offset += kSliceBytes;
  }
}

void Tree::Prefetch(std::span<const std::string_view> keys) const {
  std::array<Slice, kMostPrefetched> slices;
  const size_t count = std::min(keys.size(), slices.size());
  for (size_t i = 0; i < count; ++i) slices[i] = Place::Of(keys[i]).slice;
  const EpochPin pin;
  top_.Prefetch({slices.data(), count});
}

bool Tree::Put(std::string_view key, std::string_view value) {
  assert(key.size() <= kLongestKey && value.size() <= kLongestValue);
  Change change(limbo_);
  for (;;) {
    const Stored stored = PutInto(top_, key, value, /*may_grow=*/true, change);
    if (stored != Stored::kLayerWasGone) return stored == Stored::kReplaced;
  }
}

std::optional<bool> Tree::PutWithoutGrowing(std::string_view key, std::string_view value) {
  assert(key.size() <= kLongestKey && value.size() <= kLongestValue);
  Change change(limbo_);
  for (;;) {
    const Stored stored = PutInto(top_, key, value, /*may_grow=*/false, change);
    if (stored == Stored::kWouldGrow) return std::nullopt;
    if (stored != Stored::kLayerWasGone) return stored == Stored::kReplaced;
  }
}

bool Tree::Erase(std::string_view key) {
  Change change(limbo_);
  for (;;) {
    const Erased erased = EraseFrom(top_, key, 0, change);
    if (erased != Erased::kLayerWasGone) return erased != Erased::kNothing;
  }
}

}  // namespace flit::masstree
