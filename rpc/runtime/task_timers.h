// The application's timers, behind Endpoint::RunAfter and Endpoint::Sleep.
#pragma once

#include <cstdint>
#include <utility>

#include "flit/base/exception_barrier.h"
#include "flit/base/object_pool.h"
#include "flit/base/timers.h"
#include "flit/rpc/function.h"

namespace flit::internal {

class TaskTimers {
 public:
  TaskTimers(TimerQueue& queue, ExceptionBarrier& barrier) : queue_(queue), barrier_(barrier) {}

  uint64_t Add(Instant when, Function<void()> task) {
    Entry* entry = entries_.New(*this, std::move(task));
    queue_.WakeBy(*entry, when);
    return ObjectPool<Entry>::IdOf(entry);
  }

  bool Cancel(uint64_t id) {
    Entry* entry = entries_.Find(id);
    if (entry != nullptr) Remove(*entry);
    return entry != nullptr;
  }

  bool empty() const { return entries_.size() == 0; }
  void CancelAll() {
    entries_.ForEach([this](Entry& entry) { Remove(entry); });
  }

 private:
  struct Entry final : Timer {
    Entry(TaskTimers& timers, Function<void()> function)
        : owner(timers), task(std::move(function)) {}

    void OnTimer(Instant) override {
      TaskTimers& timers = owner;
      if (Function<void()> due = timers.Remove(*this)) timers.barrier_.Run("a timer", due);
    }

    TaskTimers& owner;
    Function<void()> task;
  };

  Function<void()> Remove(Entry& entry) {
    Function<void()> task = std::move(entry.task);
    queue_.Disarm(entry);
    entries_.Delete(&entry);
    return task;
  }

  TimerQueue& queue_;
  ExceptionBarrier& barrier_;
  ObjectPool<Entry> entries_;
};

}  // namespace flit::internal
