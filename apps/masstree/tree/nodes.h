// The leaves and interior nodes of a layer. Const methods may run beside a writer, but their
// results are valid only if the node's version is unchanged afterwards. Other methods need the
// node's lock.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "flit/apps/masstree/tree/entry.h"
#include "flit/apps/masstree/tree/node_pool.h"
#include "flit/apps/masstree/tree/permutation.h"
#include "flit/apps/masstree/tree/shared.h"
#include "flit/apps/masstree/tree/version.h"

namespace flit::masstree {

class Interior;

class Node {
 public:
  static void* operator new(size_t) { return AllocateNode(); }
  static void operator delete(void* node) { FreeNode(node); }

  // Fetching five cache lines together takes little longer than fetching one.
  void Prefetch() const {
#pragma GCC unroll 5
    for (size_t offset = 0; offset < kNodeBytes; offset += kCacheLineBytes) {
      __builtin_prefetch(reinterpret_cast<const char*>(this) + offset);
    }
  }

  Version version;
  Shared<Interior*> parent;  // Guarded by the parent's lock. Null in a root.
  const bool is_leaf;

 protected:
  explicit Node(bool leaf) : is_leaf(leaf) {}
};

// Holds every entry of its layer whose slice is from `first` to `last`.
class Leaf : public Node {
 public:
  static constexpr int kSlots = Permutation::kSlots;

  struct Position {
    int rank = 0;  // Of the entry, or of where it would go.
    bool found = false;
  };

  explicit Leaf(Slice first_slice) : Node(true), first(first_slice) {}

  Position Find(Permutation order, Place place) const {
    int rank = 0;
    for (; rank < order.size(); ++rank) {
      const int slot = order.SlotAt(rank);
      const Slice slice = slices_[slot].Load();
      if (slice < place.slice) continue;
      if (slice > place.slice) break;
      const int length = tags_[slot].Load() & 15;
      if (length >= place.length) return {.rank = rank, .found = length == place.length};
    }
    return {.rank = rank};
  }

  Entry At(Permutation order, int rank) const {
    const int slot = order.SlotAt(rank);
    const uint8_t tag = tags_[slot].Load();
    return {.place = {.slice = slices_[slot].Load(), .length = static_cast<uint8_t>(tag & 15)},
            .form = static_cast<uint8_t>(tag >> 4),
            .payload = payloads_[slot].Load()};
  }

  // Readers carry on meanwhile: the slot is filled before the permutation shows it.
  void Insert(int rank, const Entry& entry);
  void Replace(int rank, const Entry& entry);
  void Remove(int rank);

  // For a full leaf. Gives a new right sibling, locked, that has the upper part of the entries.
  Leaf* SplitAndInsert(int rank, const Entry& entry);

 private:
  void Fill(int slot, const Entry& entry);

  // Each holds the entry's form in its high bits, and the key's length in its low bits.
  std::array<Shared<uint8_t>, kSlots> tags_;

 public:
  const Slice first;
  Shared<Slice> last{kLastSlice};
  Shared<Leaf*> next;
  Shared<Permutation> permutation;

 private:
  std::array<Shared<Slice>, kSlots> slices_;
  std::array<Shared<uint64_t>, kSlots> payloads_;
};

class Interior : public Node {
 public:
  static constexpr int kChildren = 16;

  // A child, and the least slice that leads to it. That of the first child is not kept.
  struct Branch {
    Slice from = 0;
    Node* child = nullptr;
  };

  // Becomes the parent of each.
  explicit Interior(std::span<const Branch> branches, bool locked = false);

  // Counts rather than searches, which leaves no branch to mispredict.
  Node* ChildFor(Slice slice) const {
    int index = 0;
#pragma GCC unroll 15
    for (int i = 1; i < kChildren; ++i) index += froms_[i].Load() <= slice ? 1 : 0;
    return children_[std::min(index, size() - 1)].Load();
  }

  int size() const { return size_.Load(); }
  Branch At(int index) const { return {froms_[index].Load(), children_[index].Load()}; }
  int IndexOf(const Node* child) const;

  // If there is no room, gives a new right sibling, locked, that has the upper part of the
  // children.
  Branch Insert(int index, Branch branch);
  // The child's slices go to the one before it. It must not be the only one.
  void Remove(int index);
  void SetFrom(int index, Slice from);

 private:
  void Assign(std::span<const Branch> branches);

  Shared<int> size_;
  std::array<Shared<Slice>, kChildren> froms_;  // kLastSlice where there is no child.
  std::array<Shared<Node*>, kChildren> children_;
};

static_assert(sizeof(Leaf) <= kNodeBytes && sizeof(Interior) <= kNodeBytes);

}  // namespace flit::masstree
