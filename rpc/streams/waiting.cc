#include "flit/rpc/streams/waiting.h"

#include <condition_variable>

namespace flit::internal {
namespace {

struct Sleeper final : StreamEnd::Waiter {
  Sleeper(StreamEnd::Need needed, Hub& of) : Waiter(needed), hub(of) {}

  void Wake() override {
    const StreamLock lock = hub.Lock();
    is_awake = true;
    woken.notify_one();
  }

  Hub& hub;
  bool is_awake = false;
  std::condition_variable woken;
};

}  // namespace

void PollIfOwn(Hub& hub, Duration interval) {
  if (!hub.OnEndpointThread()) return;
  Core& core = hub.core();
  if (!core.in_poll() && core.Now() - core.latest_poll() >= interval) core.Poll();
}

bool WaitBlocking(StreamEnd& stream, StreamEnd::Need need, StreamLock& lock) {
  Hub& hub = stream.hub();
  const bool must_poll = hub.OnEndpointThread();
  if (must_poll && hub.core().in_poll()) {
    stream.Abort(absl::FailedPreconditionError(
        "a blocking wait for a stream was made inside a handler or callback; use another form"));
    return false;
  }
  Sleeper sleeper(need, hub);
  stream.Wait(sleeper, lock);
  if (!must_poll) {
    sleeper.woken.wait(lock, [&] { return sleeper.is_awake; });
    return true;
  }
  lock.unlock();
  while (!sleeper.is_awake) hub.core().RunOnce(kForever);
  lock.lock();
  return true;
}

}  // namespace flit::internal
