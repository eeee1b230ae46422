// A client session's window: gives each call a slot and a number, and queues the signals (call,
// probe or Done) that the server has to be sent about a slot. Slots are made on demand.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "flit/base/small_vector.h"
#include "flit/rpc/client/client_call.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

class SlotTable {
 public:
  enum class Signal : uint8_t { kNone, kCall, kProbe, kDone };

  struct Slot {
    ClientCall* call = nullptr;
    wire::CallRef ref;  // Names the latest call, even if that is over.
    // The latest signal, and the packet that carried it: zero while it waits to be sent.
    uint64_t sent_in = 0;
    Signal signal = Signal::kNone;
    bool queued = false;
    uint16_t next_free = 0;
  };

  uint32_t in_use() const { return in_use_; }
  std::span<Slot> slots() const { return {slots_.begin(), slots_.size()}; }

  // `signal` is what has been sent about the call, in the packet `sent_in`.
  [[gnu::always_inline]] Slot& Assign(ClientCall& call, Signal signal = Signal::kNone,
                                      uint64_t sent_in = 0) {
    if (in_use_ == slots_.size()) [[unlikely]] {
      first_free_ = in_use_;
      slots_.Resize(in_use_ + 1);
    }
    const uint32_t index = first_free_;
    Slot& slot = slots_[index];
    first_free_ = slot.next_free;
    ++in_use_;
    slot.call = &call;
    slot.ref = call.ref = wire::CallRef::Of(next_number_++, index);
    slot.signal = signal;
    slot.sent_in = sent_in;
    return slot;
  }

  // With `tell_server`, has the server stop or free whatever it holds for the call. Otherwise the
  // slot's next call does that.
  [[gnu::always_inline]] void Vacate(wire::CallRef ref, bool tell_server) {
    Slot& slot = slots_[ref.slot()];
    slot.call = nullptr;
    slot.signal = Signal::kNone;
    slot.next_free = std::exchange(first_free_, ref.slot());
    --in_use_;
    if (tell_server) [[unlikely]]
      Queue(slot, Signal::kDone);
  }

  // Null for a call that is over, which is how late replies are discarded.
  ClientCall* Find(wire::CallRef ref) const {
    if (Seldom(ref.slot() >= slots_.size()) || Seldom(slots_[ref.slot()].ref != ref))
      return nullptr;
    return slots_[ref.slot()].call;
  }

  [[gnu::noinline]] void Queue(Slot& slot, Signal signal) {
    slot.signal = signal;
    slot.sent_in = 0;
    if (!std::exchange(slot.queued, true)) queue_.push_back(slot.ref.slot());
  }

  // Has the server drop the answers that it keeps in slots that are free.
  void ReleaseAnswers() {
    for (Slot& slot : slots_) {
      if (slot.call == nullptr && slot.signal == Signal::kNone) Queue(slot, Signal::kDone);
    }
  }

  bool has_signals() const { return !queue_.empty(); }

  // Calls `send` with each slot that has a signal waiting, until it returns false.
  template <typename Send>
  void SendSignals(Send send) {
    auto next = queue_.begin();
    for (; next != queue_.end(); ++next) {
      Slot& slot = slots_[*next];
      if (slot.signal != Signal::kNone && slot.sent_in == 0 && !send(slot)) break;
      slot.queued = false;
    }
    queue_.erase(queue_.begin(), next);
  }

  // Returns the floor: every call with a lower number is over.
  uint64_t Floor() const {
    uint64_t floor = next_number_;
    for (const Slot& slot : slots_) {
      if (slot.call != nullptr) floor = std::min(floor, slot.ref.number());
    }
    return floor;
  }
  uint64_t next_number() const { return next_number_; }

  // Call when no slot is in use and the server has been sent the floor.
  void Shrink() {
    if (slots_.size() > 8) Clear();
  }
  // Forgets everything, for a new connection.
  void Restart() {
    Clear();
    next_number_ = 1;
  }

 private:
  void Clear() {
    slots_.Reset();
    queue_ = {};
    in_use_ = 0;
  }

  uint64_t next_number_ = 1;
  uint32_t in_use_ = 0;
  uint32_t first_free_ = 0;  // The free slots form a stack, through `next_free`.
  SmallVector<Slot, 2> slots_;
  std::vector<uint16_t> queue_;
};

}  // namespace flit::internal
