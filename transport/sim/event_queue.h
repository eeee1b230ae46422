// The simulator's queue of events, in order of time and then of insertion.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "flit/transport/time.h"

namespace flit::internal {

template <typename Event>
class EventQueue {
 public:
  bool empty() const { return near_.empty() && far_.empty(); }

  // These two need a queue that is not empty.
  Instant next_time() const { return (NextIsNear() ? near_.back() : far_.front()).when; }
  Event Pop() {
    const bool near = NextIsNear();
    if (!near) std::ranges::pop_heap(far_, Later());
    std::vector<Entry>& entries = near ? near_ : far_;
    Event event = std::move(entries.back().event);
    entries.pop_back();
    return event;
  }

  void Push(Instant now, Instant when, Event event) {
    Entry entry = {when, ++pushed_, std::move(event)};
    if (when - now > kNear || near_.size() >= kMostNear) {
      far_.push_back(std::move(entry));
      std::ranges::push_heap(far_, Later());
      return;
    }
    size_t place = near_.size();
    for (near_.emplace_back(); place > 0 && near_[place - 1].when <= when; --place) {
      near_[place] = std::move(near_[place - 1]);
    }
    near_[place] = std::move(entry);
  }

 private:
  // Most events are a packet's next hop. Kept apart, they need not climb a heap of distant timers.
  static constexpr Duration kNear = std::chrono::microseconds(100);
  static constexpr size_t kMostNear = 16;

  struct Entry {
    Instant when;
    uint64_t order;
    Event event;
  };

  struct Later {
    bool operator()(const Entry& a, const Entry& b) const {
      return a.when != b.when ? a.when > b.when : a.order > b.order;
    }
  };

  bool NextIsNear() const {
    return far_.empty() || (!near_.empty() && Later()(far_.front(), near_.back()));
  }

  uint64_t pushed_ = 0;
  std::vector<Entry> near_;  // The latest first.
  std::vector<Entry> far_;   // A heap.
};

}  // namespace flit::internal
