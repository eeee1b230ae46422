#include "flit/apps/pm/server/handle_table.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/environment.h"

namespace flit::pm::internal {
namespace {

constexpr Duration kLeastIdleness = std::chrono::seconds(10);

}  // namespace

absl::Status HandleTable::MakeRoom(Instant now) {
  if (handles_.size() < Service::kMaxHandles) return absl::OkStatus();
  absl::erase_if(handles_, [](const auto& entry) { return !entry.second->status().ok(); });
  if (handles_.size() >= Service::kMaxHandles && now >= next_sweep_) {
    next_sweep_ = now + kLeastIdleness;
    // A handle that writes by RDMA sends no calls, so it can look idle while it is in use.
    absl::erase_if(handles_, [](const auto& entry) {
      Handle& handle = *entry.second;
      if (!handle.TakeIdleness() || handle.has_connection()) return false;
      handle.Stop(absl::AbortedError("the handle was idle, and the server needed the room"));
      return true;
    });
  }
  if (handles_.size() < Service::kMaxHandles) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the server has its limit of ", Service::kMaxHandles, " handles open"));
}

uint64_t HandleTable::Add(std::shared_ptr<Handle> handle) {
  uint64_t number = flit::internal::RandomNumber();
  while (handles_.contains(number)) number = flit::internal::RandomNumber();
  handles_.emplace(number, std::move(handle));
  return number;
}

Handle* HandleTable::Find(uint64_t number, const std::string& key) const {
  const auto found = handles_.find(number);
  return found != handles_.end() && found->second->rights().key == key ? found->second.get()
                                                                       : nullptr;
}

}  // namespace flit::pm::internal
