// A client session's window: gives each call a slot and a number, and queues the signals (call,
// probe or Done) that the server has to be sent about a slot. Slots are made on demand.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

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
  };

  uint32_t in_use() const { return slots_.size() - free_.size(); }
  std::vector<Slot>& slots() { return slots_; }

  Slot& Assign(ClientCall& call) {
    uint32_t index = slots_.size();
    if (free_.empty()) [[unlikely]] {
      slots_.emplace_back();
    } else {
      index = free_.back();
      free_.pop_back();
    }
    Slot& slot = slots_[index];
    slot.call = &call;
    slot.ref = call.ref = wire::CallRef::Of(next_number_++, index);
    slot.signal = Signal::kNone;
    slot.sent_in = 0;
    return slot;
  }

  // With `tell_server`, has the server stop or free whatever it holds for the call. Otherwise the
  // slot's next call does that.
  [[gnu::always_inline]] void Vacate(wire::CallRef ref, bool tell_server) {
    Slot& slot = slots_[ref.slot()];
    slot.call = nullptr;
    slot.signal = Signal::kNone;
    free_.push_back(ref.slot());
    if (tell_server) [[unlikely]]
      Queue(slot, Signal::kDone);
  }

  // Null for a call that is over, which is how late replies are discarded.
  ClientCall* Find(wire::CallRef ref) const {
    if (ref.slot() >= slots_.size() || slots_[ref.slot()].ref != ref) return nullptr;
    return slots_[ref.slot()].call;
  }

  [[gnu::noinline]] void Queue(Slot& slot, Signal signal) {
    slot.signal = signal;
    slot.sent_in = 0;
    if (!std::exchange(slot.queued, true)) queue_.push_back(slot.ref.slot());
  }

  // Has the server drop the answers that it keeps in slots that are free.
  void ReleaseAnswers() {
    for (const uint16_t index : free_) {
      if (slots_[index].signal == Signal::kNone) Queue(slots_[index], Signal::kDone);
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
    if (slots_.size() <= 8) return;
    SlotTable empty;
    empty.next_number_ = next_number_;
    *this = std::move(empty);
  }

 private:
  std::vector<Slot> slots_;
  std::vector<uint16_t> free_;
  std::vector<uint16_t> queue_;
  uint64_t next_number_ = 1;
};

}  // namespace flit::internal
