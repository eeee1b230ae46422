// The server's record of a session's calls, by which it drops duplicates.
#pragma once

#include <cstdint>
#include <vector>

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
    ServerCall* call = nullptr;
    MethodId method = 0;
    Verdict verdict = Verdict::kNone;  // The server's own answer, when `call` is null.
  };

  explicit CallSlots(uint32_t window) : window_(window) {}

  uint32_t window() const { return window_; }
  uint64_t floor() const { return floor_; }
  Slot& operator[](wire::CallRef ref) { return slots_[ref.slot()]; }

  // Returns the slot for a new call, or for a duplicate of the slot's present call. Returns null
  // for a late duplicate, and for a slot outside the window, which is counted in `drops`.
  [[gnu::always_inline]] Slot* UnlessStale(wire::CallRef ref, DropStats& drops) {
    if (ref.number() < floor_) [[unlikely]]
      return nullptr;
    if (ref.slot() >= slots_.size()) [[unlikely]] {
      if (ref.slot() >= window_) {
        ++drops.malformed;
        return nullptr;
      }
      slots_.resize(ref.slot() + 1);
    }
    Slot& slot = slots_[ref.slot()];
    return ref.number() >= slot.number ? &slot : nullptr;
  }

  // The call's slot, or null if the slot belongs to another call.
  Slot* Find(wire::CallRef ref) {
    if (ref.slot() >= slots_.size() || slots_[ref.slot()].number != ref.number()) return nullptr;
    return &slots_[ref.slot()];
  }

  // Raises the floor, and calls `vacate` with each slot that falls below it.
  template <typename Vacate>
  void Settle(uint64_t floor, Vacate vacate) {
    floor_ = floor;
    for (Slot& slot : slots_) {
      if (slot.number < floor) vacate(slot);
    }
    while (!slots_.empty() && slots_.back().number < floor) slots_.pop_back();
    if (slots_.empty() && slots_.capacity() > kIdleSlots) slots_.shrink_to_fit();
  }

 private:
  // An idle session keeps a table this small, so that occasional calls allocate nothing.
  static constexpr size_t kIdleSlots = 8;

  std::vector<Slot> slots_;
  uint64_t floor_ = 1;
  const uint32_t window_;
};

}  // namespace flit::internal
