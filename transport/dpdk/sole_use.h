// Lets the only user of a resource skip its locks, at the cost of two plain stores and a load,
// until another thread revokes that right.
#pragma once

#include <atomic>

namespace flit::internal {

// Each side writes its own flag and then reads the other's, which needs a full fence on both. The
// revoking side pays for the two of them, with membarrier(2).
class SoleUse {
 public:
  // One use, on the user's thread. Unless it is granted(), the user must take the locks.
  class Scope {
   public:
    explicit Scope(SoleUse& use) : use_(use) {
      use_.inside_.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      granted_ = use_.granted_.load(std::memory_order_acquire);
      // Leave at once, or the revoker would wait for a user that waits for the revoker's lock.
      if (!granted_) use_.inside_.store(false, std::memory_order_release);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { use_.inside_.store(false, std::memory_order_release); }

    bool granted() const { return granted_; }

   private:
    SoleUse& use_;
    bool granted_;
  };

  // Any thread may call these, one at a time. Grant() does nothing where the kernel lacks
  // membarrier. Revoke() returns once no granted use is under way.
  void Grant();
  void Revoke();

 private:
  std::atomic<bool> granted_ = false;
  std::atomic<bool> inside_ = false;
};

}  // namespace flit::internal
