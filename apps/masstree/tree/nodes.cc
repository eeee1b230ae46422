#include "flit/apps/masstree/tree/nodes.h"

namespace flit::masstree {
namespace {

// The cut nearest to `wanted` that does not separate entries of one slice. One exists, since a
// slice has at most ten entries.
int ChooseCut(std::span<const Entry> entries, int wanted) {
  const auto parts_slices = [&](int cut) {
    return cut > 0 && cut < std::ssize(entries) &&
           entries[cut - 1].place.slice != entries[cut].place.slice;
  };
  for (int distance = 0;; ++distance) {
    if (parts_slices(wanted - distance)) return wanted - distance;
    if (parts_slices(wanted + distance)) return wanted + distance;
  }
}

}  // namespace

void Leaf::Fill(int slot, const Entry& entry) {
  slices_[slot].Store(entry.place.slice);
  tags_[slot].Store(static_cast<uint8_t>(entry.form << 4 | entry.place.length));
  payloads_[slot].Store(entry.payload);
}

void Leaf::Insert(int rank, const Entry& entry) {
  Permutation order = permutation.Load();
  Fill(order.FreeSlot(), entry);
  order.Insert(rank);
  permutation.Store(order);
}

void Leaf::Replace(int rank, const Entry& entry) {
  const Permutation order = permutation.Load();
  if (At(order, rank).form == entry.form) return payloads_[order.SlotAt(rank)].Store(entry.payload);
  version.BeginChange();
  Fill(order.SlotAt(rank), entry);
}

void Leaf::Remove(int rank) {
  // A reader may be looking at the slot, which the next insertion will fill.
  version.BeginChange();
  Permutation order = permutation.Load();
  order.Remove(rank);
  permutation.Store(order);
}

Leaf* Leaf::SplitAndInsert(int rank, const Entry& entry) {
  Permutation order = permutation.Load();
  std::array<Entry, kSlots + 1> all;
  for (int i = 0; i < kSlots; ++i) all[i < rank ? i : i + 1] = At(order, i);
  all[rank] = entry;
  // An append splits at the end, so keys that are inserted in order leave full leaves behind them.
  const bool appends = rank == kSlots && next.Load() == nullptr;
  const int cut = ChooseCut(all, appends ? kSlots : (kSlots + 1) / 2);

  auto* right = new Leaf(all[cut].place.slice);
  right->version.Lock();
  for (int i = cut; i <= kSlots; ++i) right->Fill(i - cut, all[i]);
  right->permutation.Store(Permutation::InOrder(kSlots + 1 - cut));
  right->last.Store(last.Load());
  right->next.Store(next.Load());

  version.BeginChange();
  order.Truncate(rank < cut ? cut - 1 : cut);
  permutation.Store(order);
  if (rank < cut) Insert(rank, entry);
  last.Store(right->first - 1);
  next.Store(right);
  return right;
}

Interior::Interior(std::span<const Branch> branches, bool locked) : Node(false) {
  if (locked) version.Lock();
  Assign(branches);
  for (const Branch& branch : branches) branch.child->parent.Store(this);
}

// Children past the end stay as they were, so that a reader never finds a null one.
void Interior::Assign(std::span<const Branch> branches) {
  const int count = static_cast<int>(branches.size());
  for (int i = 0; i < kChildren; ++i) {
    froms_[i].Store(i < count ? branches[i].from : kLastSlice);
    if (i < count) children_[i].Store(branches[i].child);
  }
  size_.Store(count);
}

int Interior::IndexOf(const Node* child) const {
  int index = 0;
  while (children_[index].Load() != child) ++index;
  return index;
}

Interior::Branch Interior::Insert(int index, Branch branch) {
  const int count = size();
  std::array<Branch, kChildren + 1> all;
  for (int i = 0; i < count; ++i) all[i < index ? i : i + 1] = At(i);
  all[index] = branch;
  branch.child->parent.Store(this);
  version.BeginChange();
  const std::span<const Branch> branches(all.data(), count + 1);
  if (count < kChildren) {
    Assign(branches);
    return {};
  }
  constexpr int kCut = (kChildren + 1) / 2;
  Assign(branches.first(kCut));
  return {.from = all[kCut].from, .child = new Interior(branches.subspan(kCut), /*locked=*/true)};
}

void Interior::Remove(int index) {
  std::array<Branch, kChildren> kept;
  const int count = size() - 1;
  for (int i = 0; i < count; ++i) kept[i] = At(i < index ? i : i + 1);
  version.BeginChange();
  Assign(std::span(kept).first(count));
}

void Interior::SetFrom(int index, Slice from) {
  version.BeginChange();
  froms_[index].Store(from);
}

}  // namespace flit::masstree
