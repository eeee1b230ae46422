#include "flit/transport/verbs/datagrams/local_handles.h"

#include <utility>

namespace flit::internal::verbs {

LocalHandles::Found LocalHandles::Search(const Host& host) {
  auto found = handles_.find(host);
  if (found == handles_.end()) {
    absl::StatusOr<SharedHandle> handle = shared_.Find(host, ready_);
    if (!handle.ok() || *handle == nullptr) return {.coming = handle.ok()};
    found = handles_.emplace(host, *std::move(handle)).first;
  }
  latest_ = found->second.get();
  return {latest_};
}

void LocalHandles::Sweep(uint64_t posted, uint64_t completed) {
  if (const uint64_t now = shared_.generation(); std::exchange(generation_, now) != now) {
    latest_ = nullptr;
    for (auto next = handles_.begin(); next != handles_.end();) {
      const auto entry = next++;
      if (!entry->second->retired.load(std::memory_order_relaxed)) continue;
      leaving_.push_back({std::move(entry->second), posted});
      handles_.erase(entry);
    }
  }
  while (!leaving_.empty() && leaving_.front().last_use <= completed) leaving_.pop_front();
}

}  // namespace flit::internal::verbs
