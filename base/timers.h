// Timers, kept in a heap. Those due at the same time fire in the order they were armed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "flit/transport/time.h"

namespace flit::internal {

// `start + delay`, or kNever where that would overflow.
inline Instant After(Instant start, Duration delay) {
  return delay >= kNever - start ? kNever : start + delay;
}

// Something that a TimerQueue can wake. Disarm it before destroying it.
class Timer {
 public:
  virtual void OnTimer(Instant now) = 0;

  Instant due() const { return due_; }  // kNever while disarmed.

 protected:
  virtual ~Timer() = default;

 private:
  friend class TimerQueue;

  Instant due_ = kNever;
  size_t position_ = 0;
};

class TimerQueue {
 public:
  // Makes sure that `timer` fires no later than `when`. A deadline that keeps moving away, as a
  // busy session's does, costs one comparison: its owner looks again when woken early.
  void WakeBy(Timer& timer, Instant when) {
    if (when < timer.due_) MoveEarlier(timer, when);
  }
  void Disarm(Timer& timer);
  // Afterwards the timers may be destroyed in any order.
  void DisarmAll();

  Instant next() const { return next_; }

  // Fires up to `most` due timers, each disarmed first, and returns how many.
  size_t Fire(Instant now, size_t most);

 private:
  // The heap has its own copy of each due time, so that sorting reads none of the timers.
  struct Entry {
    Instant due;
    uint64_t order;
    Timer* timer;

    bool Precedes(const Entry& other) const {
      return due != other.due ? due < other.due : order < other.order;
    }
  };

  void MoveEarlier(Timer& timer, Instant when);
  void Sift(Entry entry, size_t position);
  void Place(const Entry& entry, size_t position);

  std::vector<Entry> heap_;
  Instant next_ = kNever;
  uint64_t armed_ = 0;
};

}  // namespace flit::internal
