// Epoch-based reclamation, which tells when no reader can still see a removed object.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "flit/apps/masstree/tree/node_pool.h"

namespace flit::masstree {

// While a pin exists, nothing that its thread can reach in any tree is freed. A pin spans one
// operation, so a thread that sleeps between operations delays nothing. Pins may nest.
class EpochPin {
 public:
  EpochPin() : thread_(own_ != nullptr ? *own_ : Enrol()) {
    if (thread_.depth++ > 0) return;
    // This and Oldest both use an exchange. So either Oldest sees this pin, or this thread sees
    // every removal that came before that call.
    thread_.pinned.exchange(now_.load(std::memory_order_acquire), std::memory_order_acq_rel);
  }
  EpochPin(const EpochPin&) = delete;
  EpochPin& operator=(const EpochPin&) = delete;
  ~EpochPin() {
    if (--thread_.depth == 0) thread_.pinned.store(kIdle, std::memory_order_release);
  }

  // Small, and different for all threads that live at once.
  size_t thread_number() const { return thread_.number; }

  // Ends the present epoch, and gives its number. What was unreachable by then may be freed once
  // Oldest() is past it.
  static uint64_t Advance() { return now_.fetch_add(1, std::memory_order_acq_rel); }
  static uint64_t Oldest();

 private:
  static constexpr uint64_t kIdle = UINT64_MAX;

  // Never freed. A new thread reuses the record of one that has ended.
  struct alignas(kCacheLineBytes) Thread {
    std::atomic<uint64_t> pinned = kIdle;
    std::atomic<bool> taken = true;
    int depth = 0;
    size_t number = 0;
    Thread* next = nullptr;
  };

  static Thread& Enrol();

  alignas(kCacheLineBytes) static inline std::atomic<uint64_t> now_ = 0;
  static inline std::atomic<Thread*> threads_ = nullptr;
  static inline thread_local Thread* own_ = nullptr;

  Thread& thread_;
};

}  // namespace flit::masstree
