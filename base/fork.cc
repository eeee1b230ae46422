#include "flit/base/fork.h"

#include <pthread.h>

#include <unordered_set>
#include <utility>

namespace flit::internal {

class ForkRegistry {
 public:
  // Never destroyed, since other threads may still use it while the process exits.
  static ForkRegistry& Get() {
    static ForkRegistry* const registry = new ForkRegistry;
    return *registry;
  }

  std::mutex mutex;
  std::unordered_set<ForkWatch*> watches;
  std::unordered_set<ForkSafeMutex*> mutexes;

 private:
  ForkRegistry() { pthread_atfork(LockAll, UnlockAll, TellWatches); }

  static void LockAll() {
    Get().mutex.lock();
    for (ForkSafeMutex* each : Get().mutexes) each->lock();
  }

  static void UnlockAll() {
    for (ForkSafeMutex* each : Get().mutexes) each->unlock();
    Get().mutex.unlock();
  }

  static void TellWatches() {
    for (ForkWatch* watch : Get().watches) {
      if (!std::exchange(watch->inherited_, true) && watch->in_child_) watch->in_child_();
    }
    UnlockAll();
  }
};

// Before main, since a child forked during the first Get would wait for it for ever.
[[maybe_unused]] static const ForkRegistry& registry_at_start = ForkRegistry::Get();

ForkWatch::ForkWatch(std::function<void()> in_child) : in_child_(std::move(in_child)) {
  const std::lock_guard lock(ForkRegistry::Get().mutex);
  ForkRegistry::Get().watches.insert(this);
}

ForkWatch::~ForkWatch() {
  const std::lock_guard lock(ForkRegistry::Get().mutex);
  ForkRegistry::Get().watches.erase(this);
}

ForkSafeMutex::ForkSafeMutex() {
  const std::lock_guard lock(ForkRegistry::Get().mutex);
  ForkRegistry::Get().mutexes.insert(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::lock_guard lock(ForkRegistry::Get().mutex);
  ForkRegistry::Get().mutexes.erase(this);
}

}  // namespace flit::internal
