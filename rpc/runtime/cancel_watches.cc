#include "flit/rpc/runtime/cancel_watches.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace flit::internal {

// Callbacks are destroyed outside the lock, since their captures may hold other requests.

void CancelWatches::Add(ServerCall& call, Function<void()> callback) {
  Set(call, &Watch::callback, callback);
}

void CancelWatches::Add(ServerCall& call, std::stop_source children) {
  Set(call, &Watch::children, children);
}

template <typename Part>
void CancelWatches::Set(ServerCall& call, Part Watch::* part, Part& value) {
  if (inbox_.inherited()) return;
  {
    const std::lock_guard lock(mutex_);
    std::swap(watches_[&call].*part, value);
  }
  // The dispatch thread sets and reads these two in the other order, so one of us sees both.
  call.is_watched = true;
  if (call.cancelled) OnCancelled(call);
}

void CancelWatches::Remove(const ServerCall& call) {
  if (inbox_.inherited()) return;
  decltype(watches_)::node_type removed;
  std::unique_lock lock(mutex_);
  if (!inbox_.IsRunByThisThread()) finished_.wait(lock, [&] { return running_ != &call; });
  removed = watches_.extract(&call);
  lock.unlock();
  // The handler may have seen the cancellation, and answered, before the inbox got to it.
  if (removed && call.cancelled) removed.mapped().children.request_stop();
}

void CancelWatches::OnCancelled(const ServerCall& call) {
  inbox_.Post([this, call = &call] { RunIfCancelled(call); }, Inbox::Sender::kFlit);
}

// By now the call may have been answered, and another may lie at its address.
void CancelWatches::RunIfCancelled(const ServerCall* call) {
  std::unique_lock lock(mutex_);
  const auto found = watches_.find(call);
  if (found == watches_.end() || !call->cancelled) return;
  running_ = call;
  const absl::Cleanup finish = [&] {
    lock.lock();
    running_ = nullptr;
    finished_.notify_all();
  };
  Watch watch = std::move(watches_.extract(found).mapped());
  lock.unlock();
  watch.children.request_stop();
  if (watch.callback) watch.callback();
}

}  // namespace flit::internal
