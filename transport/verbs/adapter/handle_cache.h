// A device's address handles: the objects that a send needs to reach a host. Making one can block,
// so the cache does that on threads of its own. Thread-safe.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"
#include "flit/transport/verbs/device/device.h"

namespace flit::internal::verbs {

struct AddressHandle {
  std::shared_ptr<const Device> device;
  Host host;
  Owned<ibv_ah> handle;
  // Set once the cache has dropped it. Users drop it too, when their sends have completed.
  std::atomic<bool> retired = false;
};
using SharedHandle = std::shared_ptr<AddressHandle>;

class HandleCache {
 public:
  static absl::StatusOr<std::unique_ptr<HandleCache>> Start(std::shared_ptr<const Device> device,
                                                            size_t capacity);
  ~HandleCache();

  // Null while the handle is being made. `waiter`, if any, is raised when that is over.
  absl::StatusOr<SharedHandle> Find(const Host& host,
                                    const std::shared_ptr<WakeSignal>& waiter = nullptr);

  // Replaces the host's handle in the background, unless it is recent. A handle holds a MAC
  // address, which is wrong once the host has another NIC.
  void Renew(const Host& host);

  void Retire(const Host& host);
  void RetireAll();

  // Changes whenever a handle has been retired.
  uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

  size_t size();

 private:
  struct Entry {
    SharedHandle handle;
    absl::Status failure;
    Instant made_at;
    Instant retry_at = kNever;
    bool making = false;
    bool has_failed = false;  // The latest attempt to make it failed.
    std::vector<std::shared_ptr<WakeSignal>> waiters;
  };
  // Destroying a handle is a system call, so it is put off until the lock is free.
  using Graveyard = std::vector<SharedHandle>;

  HandleCache(std::shared_ptr<const Device> device, size_t capacity)
      : device_(std::move(device)), capacity_(capacity) {}

  void Order(const Host& host, Entry& entry);
  void MakeHandles(bool takes_retries);
  void Deliver(const Host& host, absl::StatusOr<Owned<ibv_ah>> made, Graveyard& graveyard);
  void EvictOldest(Graveyard& graveyard);
  void Bury(Entry& entry, Graveyard& graveyard);

  const std::shared_ptr<const Device> device_;
  const size_t capacity_;
  std::atomic<uint64_t> generation_ = 0;

  alignas(64) std::mutex mutex_;
  std::condition_variable ordered_;
  absl::flat_hash_map<Host, Entry> entries_;
  std::deque<Host> orders_;
  std::deque<Host> retries_;  // Orders for hosts whose last attempt failed.
  uint64_t path_changes_ = 0;
  bool stopping_ = false;
  // Only the second takes retries, so that hosts which do not answer hold up no others.
  std::array<std::jthread, 2> makers_;
};

}  // namespace flit::internal::verbs
