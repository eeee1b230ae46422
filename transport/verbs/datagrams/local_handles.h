// The address handles that one endpoint uses. It finds them without a lock, and keeps each alive
// until the sends that use it have completed.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "flit/transport/verbs/adapter/handle_cache.h"

namespace flit::internal::verbs {

class LocalHandles {
 public:
  // With neither field set, the host cannot be reached.
  struct Found {
    const AddressHandle* handle = nullptr;
    bool coming = false;  // The handle is being made. `ready` is raised when it is.
  };

  LocalHandles(HandleCache& shared, std::shared_ptr<WakeSignal> ready)
      : shared_(shared), ready_(std::move(ready)), generation_(shared.generation()) {}

  Found Find(const Host& host) {
    if (latest_ != nullptr && latest_->host == host) [[likely]]
      return {latest_};
    return Search(host);
  }

  // Gives up the handles that the shared cache has retired. Sends are numbered from 1: `posted` is
  // the last that may use a handle found so far, and the device is done with all to `completed`.
  void Update(uint64_t posted, uint64_t completed) {
    if (generation_ != shared_.generation() || !leaving_.empty()) [[unlikely]]
      Sweep(posted, completed);
  }

  void Retire(const Host& host) { shared_.Retire(host); }

 private:
  struct Leaving {
    SharedHandle handle;
    uint64_t last_use;
  };

  Found Search(const Host& host);
  void Sweep(uint64_t posted, uint64_t completed);

  HandleCache& shared_;
  const std::shared_ptr<WakeSignal> ready_;
  uint64_t generation_;
  const AddressHandle* latest_ = nullptr;
  absl::flat_hash_map<Host, SharedHandle> handles_;
  std::deque<Leaving> leaving_;
};

}  // namespace flit::internal::verbs
