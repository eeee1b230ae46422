// The version word of a node, for optimistic concurrency control.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "flit/base/processor.h"

namespace flit::masstree {

// A node's lock for writers, and what lets readers do without one: a reader takes Stable(), reads
// the node, and believes what it read only if the version is then Unchanged().
class Version {
 public:
  using Seen = uint64_t;

  Seen Stable() const {
    for (int spins = 0;; Wait(spins)) {
      const uint64_t word = word_.load(std::memory_order_acquire);
      if ((word & kChanging) == 0) [[likely]]
        return word;
    }
  }
  // Taking the lock without changing the node does not make readers retry.
  bool Unchanged(Seen seen) const {
    return ((word_.load(std::memory_order_acquire) ^ seen) & ~kLocked) == 0;
  }
  static bool IsDeleted(Seen seen) { return (seen & kDeleted) != 0; }

  void Lock() {
    for (int spins = 0;; Wait(spins)) {
      uint64_t word = Own() & ~kLocked;
      if (word_.compare_exchange_weak(word, word | kLocked, std::memory_order_acquire)) return;
    }
  }

  // The rest are for the lock's holder.

  // Comes before any change that one store cannot publish. Readers wait until Unlock.
  void BeginChange() { word_.store(Own() | kChanging, std::memory_order_release); }
  void MarkDeleted() { word_.store(Own() | kChanging | kDeleted, std::memory_order_release); }
  bool deleted() const { return IsDeleted(Own()); }

  void Unlock() {
    const uint64_t word = Own();
    const uint64_t count = (word & kChanging) != 0 ? kOneChange : 0;
    word_.store((word + count) & ~(kLocked | kChanging), std::memory_order_release);
  }

 private:
  static constexpr uint64_t kLocked = 1;
  static constexpr uint64_t kChanging = 2;
  static constexpr uint64_t kDeleted = 4;
  static constexpr uint64_t kOneChange = 8;

  // A holder that takes this long has lost its CPU, perhaps to this thread.
  static void Wait(int& spins) {
    if (spins == 100) return std::this_thread::yield();
    ++spins;
    flit::internal::PauseInSpin();
  }

  uint64_t Own() const { return word_.load(std::memory_order_relaxed); }

  std::atomic<uint64_t> word_ = 0;
};

}  // namespace flit::masstree
