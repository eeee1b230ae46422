#include "flit/rpc/runtime/cancel_watches.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace flit::internal {

// Callbacks are destroyed outside the lock, since their captures may hold other requests.

void CancelWatches::Add(ServerCall& call, Function<void()> callback) {
  if (inbox_.inherited()) return;
  {
    const std::lock_guard lock(mutex_);
    std::swap(callbacks_[&call], callback);
  }
  // The dispatch thread sets and reads these two in the other order, so one of us sees both.
  call.is_watched = true;
  if (call.cancelled) OnCancelled(call);
}

void CancelWatches::Remove(const ServerCall& call) {
  if (inbox_.inherited()) return;
  decltype(callbacks_)::node_type removed;
  std::unique_lock lock(mutex_);
  if (!inbox_.IsRunByThisThread()) finished_.wait(lock, [&] { return running_ != &call; });
  removed = callbacks_.extract(&call);
}

void CancelWatches::OnCancelled(const ServerCall& call) {
  inbox_.Post([this, call = &call] { RunIfCancelled(call); }, Inbox::Sender::kFlit);
}

// By now the call may have been answered, and another may lie at its address.
void CancelWatches::RunIfCancelled(const ServerCall* call) {
  std::unique_lock lock(mutex_);
  const auto found = callbacks_.find(call);
  if (found == callbacks_.end() || !call->cancelled) return;
  running_ = call;
  const absl::Cleanup finish = [&] {
    lock.lock();
    running_ = nullptr;
    finished_.notify_all();
  };
  Function<void()> callback = std::move(callbacks_.extract(found).mapped());
  lock.unlock();
  if (callback) callback();
}

}  // namespace flit::internal
