// The three ways to wait for a stream: by callback, in a coroutine, and blocking.
#pragma once

#include <coroutine>
#include <memory>
#include <utility>

#include "flit/rpc/streams/stream_end.h"

namespace flit::internal {

// Runs `step` each time that the need is met, until it returns true. It needs the lock released.
template <typename Step>
void WaitByCallback(std::shared_ptr<StreamEnd> stream, StreamEnd::Need need, Step step) {
  struct Callback final : StreamEnd::Waiter {
    Callback(StreamEnd::Need needed, std::shared_ptr<StreamEnd> of, Step code)
        : Waiter(needed), stream(std::move(of)), step(std::move(code)) {}

    void Enlist() {
      const std::shared_ptr<StreamEnd> keep = stream;
      StreamLock lock = keep->hub().Lock();
      keep->Wait(*this, lock);
    }
    void Wake() override {
      std::unique_ptr<Callback> self(this);
      if (!step(*stream)) self.release()->Enlist();
    }

    const std::shared_ptr<StreamEnd> stream;
    Step step;
  };
  (new Callback(need, std::move(stream), std::move(step)))->Enlist();
}

// Suspends a coroutine until a later turn of the stream in which the need is met.
class NeedAwaiter final : private StreamEnd::Waiter {
 public:
  NeedAwaiter(StreamEnd& stream, StreamEnd::Need needed) : Waiter(needed), stream_(stream) {}
  ~NeedAwaiter() override {
    if (!coroutine_ || stream_.hub().inherited()) return;
    const StreamLock lock = stream_.hub().Lock();
    Unlink();
    // Whoever waits for the end may have been waiting for this reader.
    if (stream_.is_concluded()) stream_.hub().QueueStream(stream_);
  }

  bool await_ready() const { return false; }
  bool await_suspend(std::coroutine_handle<> coroutine) {
    StreamLock lock = stream_.hub().Lock();
    if (!stream_.hub().OnEndpointThread() || stream_.hub().core().closing()) {
      if (stream_.IsMet(need)) return false;
      if (!stream_.hub().OnEndpointThread())
        Die("a coroutine waited for a stream on a thread that does not own the endpoint");
    }
    coroutine_ = coroutine;
    stream_.Wait(*this, lock);
    return true;
  }
  void await_resume() const {}

 private:
  void Wake() override { std::exchange(coroutine_, nullptr).resume(); }

  StreamEnd& stream_;
  std::coroutine_handle<> coroutine_;
};

// A thread that only blocks on streams must still run its endpoint when it need not wait. This
// polls it, if this thread owns it and has not polled for `interval`. It needs the lock released.
void PollIfOwn(Hub& hub, Duration interval);

// Returns once the need has been met. Inside a poll it ends the stream instead, and returns false.
bool WaitBlocking(StreamEnd& stream, StreamEnd::Need need, StreamLock& lock);

}  // namespace flit::internal
