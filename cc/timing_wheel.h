// Holds each paced session until its next departure: Carousel's timing wheel (Saeed et al., SIGCOMM
// 2017).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "flit/cc/time.h"

namespace flit::cc {

// Each endpoint has one. Scheduling, removing and releasing are O(1), and allocate only the first
// time. An entry is released within a tick of its time, never before; one beyond the horizon goes
// round again, so there is no lowest rate.
class TimingWheel {
 public:
  static constexpr Duration kTick = std::chrono::nanoseconds(1024);
  static constexpr int64_t kSlots = 4096;

  // Remove it before destroying it.
  class Entry {
   public:
    bool scheduled() const { return next_ != nullptr; }
    Instant departure() const { return departure_; }

   private:
    friend class TimingWheel;

    Entry* previous_ = nullptr;
    Entry* next_ = nullptr;
    Instant departure_{};
    uint32_t slot_ = 0;
  };

  bool empty() const { return occupied_words_ == 0; }

  // Moves the entry if it is scheduled already.
  void Schedule(Entry& entry, Instant departure, Instant now);
  void Remove(Entry& entry);

  // Removes and returns an entry whose time has come; null when there is none left.
  Entry* Release(Instant now);

  // When Release next has work. The wheel must not be empty.
  Instant NextRelease() const { return Instant(FirstOccupiedTick() * kTick); }

 private:
  void Insert(Entry& entry);
  int64_t FirstOccupiedTick() const;

  int64_t cursor_ = 0;                                 // The first tick that the slots stand for.
  std::unique_ptr<std::array<Entry*, kSlots>> slots_;  // Each a circular list, oldest first.
  // A bit for each slot that has entries, and a bit for each of those words that has bits.
  std::array<uint64_t, kSlots / 64> occupied_ = {};
  uint64_t occupied_words_ = 0;
};

}  // namespace flit::cc
