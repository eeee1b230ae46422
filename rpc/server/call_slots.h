// The server's record of a session's calls, by which it drops duplicates.
#pragma once

#include <algorithm>
#include <cstdint>

#include "flit/base/small_vector.h"
#include "flit/rpc/server/server_call.h"
#include "flit/rpc/server/verdict.h"
#include "flit/rpc/stats.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

// The client gives each call a slot and an ever higher number, and uses a slot again only once it
// is done with the call in it. So the number in a slot tells what an arriving call is:
//
//   higher than the slot's   a new call, which takes over the slot
//   the same                 a duplicate: its answer is sent again, and the handler does not run
//   lower                    a late duplicate of a call that the client is done with: dropped
//
// That is what makes a handler run at most once. An idle client also sends a floor, below which it
// is done with every call, so that the server can free the slots and still drop their duplicates.
class CallSlots {
 public:
  struct Slot {
    uint64_t number = 0;  // The highest call number seen in this slot.
    // It holds at most one of these: a call; a small reply, whose call has been freed; a verdict.
    ServerCall* call = nullptr;
    SharedBuf reply;
    MethodId method = 0;      // For the text of a verdict that refuses the call.
    uint16_t reply_cost = 0;  // What `reply` counts among the kept replies. Zero if there is none.
    Verdict verdict = Verdict::kNone;
  };

  explicit CallSlots(uint32_t window) : window_(window) {}

  uint32_t window() const { return window_; }
  bool empty() const { return slots_.size() == 0; }
  uint64_t floor() const { return floor_; }
  Slot& operator[](wire::CallRef ref) { return slots_[ref.slot()]; }

  // Returns the slot for a new call, or for a duplicate of the slot's present call. Returns null
  // for a late duplicate, and for a slot outside the window, which is counted in `drops`.
  Slot* UnlessStale(wire::CallRef ref, DropStats& drops) {
    if (ref.number() < floor_) [[unlikely]]
      return nullptr;
    if (ref.slot() >= slots_.size()) [[unlikely]] {
      if (ref.slot() >= window_) {
        ++drops.malformed;
        return nullptr;
      }
      slots_.Resize(ref.slot() + 1);
    }
    Slot& slot = slots_[ref.slot()];
    return ref.number() >= slot.number ? &slot : nullptr;
  }

  // The slot for a new call. Null for any duplicate, and if the slot has yet to be made.
  [[gnu::always_inline]] Slot* IfNewer(wire::CallRef ref) {
    const bool is_newer = ref.slot() < slots_.size() && ref.number() > slots_[ref.slot()].number &&
                          ref.number() >= floor_;
    return is_newer ? &slots_[ref.slot()] : nullptr;
  }

  // Starts loading what the first slot's next call will free.
  void PrefetchFirstReply() const {
    __builtin_prefetch(BufferAccess::BlockOf(slots_[0].reply));
    __builtin_prefetch(slots_[0].reply.data());
  }

  // The call's slot, or null if the slot belongs to another call.
  Slot* Find(wire::CallRef ref) {
    if (ref.slot() >= slots_.size() || slots_[ref.slot()].number != ref.number()) return nullptr;
    return &slots_[ref.slot()];
  }

  // Of the calls that the client may still await, none with a higher number has run.
  uint64_t LastThatMayHaveRun() const {
    uint64_t last = floor_ - 1;
    for (const Slot& slot : slots_) {
      if (slot.verdict == Verdict::kNone || slot.verdict == Verdict::kEvicted)
        last = std::max(last, slot.number);
    }
    return last;
  }

  // Raises the floor, and calls `vacate` with each slot that falls below it.
  template <typename Vacate>
  void Settle(uint64_t floor, Vacate vacate) {
    floor_ = floor;
    for (Slot& slot : slots_) {
      if (slot.number < floor) vacate(slot);
    }
    uint32_t size = slots_.size();
    while (size != 0 && slots_[size - 1].number < floor) --size;
    size == 0 ? slots_.Reset() : slots_.Resize(size);
  }

 private:
  uint64_t floor_ = 1;
  SmallVector<Slot, 1> slots_;
  const uint32_t window_;
};

}  // namespace flit::internal
