// The sorted order of a leaf's slots.
#pragma once

#include <cstdint>

namespace flit::masstree {

// The order of a leaf's slots in one word, so that one store publishes an insertion. The lowest
// four bits count the slots in use; each next four name a slot: those in use by rank, then the
// free.
class Permutation {
 public:
  static constexpr int kSlots = 15;

  // Slots 0 to `size` - 1 are in use, in that order.
  static constexpr Permutation InOrder(int size) {
    Permutation order;
    order.word_ |= static_cast<uint64_t>(size);
    return order;
  }

  int size() const { return static_cast<int>(word_ & 15); }
  bool empty() const { return size() == 0; }
  bool full() const { return size() == kSlots; }
  int SlotAt(int rank) const { return static_cast<int>((word_ >> Shift(rank)) & 15); }

  // The slot that Insert will take.
  int FreeSlot() const { return SlotAt(kSlots - 1); }

  void Insert(int rank) {
    const auto slot = static_cast<uint64_t>(FreeSlot());
    word_ = ((word_ & Below(rank)) | (slot << Shift(rank)) | ((word_ & ~Below(rank)) << 4)) + 1;
  }

  void Remove(int rank) {
    const auto slot = static_cast<uint64_t>(SlotAt(rank));
    word_ =
        ((word_ & Below(rank)) | ((word_ >> 4) & ~Below(rank)) | (slot << Shift(kSlots - 1))) - 1;
  }

  // Frees every slot from `rank` on.
  void Truncate(int rank) { word_ = (word_ & ~uint64_t{15}) | static_cast<uint64_t>(rank); }

 private:
  static constexpr int Shift(int rank) { return 4 * rank + 4; }
  static constexpr uint64_t Below(int rank) { return (uint64_t{1} << Shift(rank)) - 1; }

  uint64_t word_ = 0xEDCB'A987'6543'2100;
};

}  // namespace flit::masstree
