// Which thread an endpoint belongs to: none yet, one, or none ever again.
#pragma once

#include <atomic>

#include "flit/base/processor.h"

namespace flit::internal {

class ThreadGuard {
 public:
  bool IsOwner() const { return Usually(owner_.load(std::memory_order_relaxed) == ThisThread()); }

  // Succeeds only while there is no owner.
  bool Claim() {
    ThreadId none = nullptr;
    return owner_.compare_exchange_strong(none, ThisThread(), std::memory_order_acquire);
  }
  void Seize() { owner_.store(ThisThread(), std::memory_order_relaxed); }
  void Release() { owner_.store(nullptr, std::memory_order_release); }

  void Close() { owner_.store(this, std::memory_order_release); }
  bool closed() const { return owner_.load(std::memory_order_acquire) == this; }

 private:
  std::atomic<ThreadId> owner_ = nullptr;
};

}  // namespace flit::internal
