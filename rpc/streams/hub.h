// What all of an endpoint's streams share: one lock, their memory, and their turns on the
// endpoint's thread. It lasts as long as any stream, and so may outlive the endpoint.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "flit/rpc/runtime/core.h"

namespace flit::internal {

// The lock guards every object in this folder. It is never held while the application's code runs.
using StreamLock = std::unique_lock<std::mutex>;

class Hub {
 public:
  // Work for the endpoint's thread. Run may release the lock for a while.
  class Job : public std::enable_shared_from_this<Job> {
   public:
    virtual ~Job() = default;
    virtual void Run(StreamLock& lock) = 0;

   private:
    friend Hub;
    bool is_queued_ = false;
  };

  struct Counts {
    uint64_t client_streams = 0;
    uint64_t server_streams = 0;
    uint64_t messages_written = 0;
    uint64_t messages_read = 0;
    uint64_t queued_bytes = 0;
    uint64_t window_bytes = 0;  // Taken from Limits::stream_bytes.
  };

  explicit Hub(Core& core);
  // The hub of no endpoint, for streams that end before they begin.
  Hub();

  // These need no lock.
  StreamLock Lock() { return StreamLock(mutex_); }
  bool inherited() const { return inbox_ != nullptr && inbox_->inherited(); }
  bool OnEndpointThread() const { return inbox_ != nullptr && inbox_->IsRunByThisThread(); }
  BufferPool& pool() const { return *pool_; }
  // These are only for the endpoint's thread.
  Core& core() const { return *core_; }
  TimerQueue& timers() const { return core_->server_context().timers; }
  // Call for each message. Once it gives true, the stream should let others have the thread.
  bool TurnIsOver() { return OnEndpointThread() && --messages_to_next_look_ <= 0 && LookAtClock(); }
  template <typename Code>
  void RunApplicationCode(Code&& code) {
    OnEndpointThread() ? core_->server_context().barrier.Run("a stream's callback", code) : code();
  }

  // The rest need the lock.

  // Streams run before carriers, so that what they write leaves in the same poll.
  void QueueStream(Job& stream) { Queue(streams_, stream); }
  void QueueCarrier(Job& carrier) { Queue(carriers_, carrier); }
  bool has_queued_streams() const { return !streams_.empty(); }
  // Whether no stream or carrier is queued or running.
  bool is_at_rest() const { return !is_scheduled_; }
  // Runs the streams that are queued now, for about one turn.
  void RunStreams(StreamLock& lock);
  // Runs `news` and then the streams, and only then posts a task for what is left.
  template <typename News>
  void RunStreamsAfter(News news, StreamLock& lock) {
    const bool was_scheduled = std::exchange(is_scheduled_, true);
    news();
    RunStreams(lock);
    if (!was_scheduled) ScheduleWhatIsLeft();
  }
  // Whether the endpoint has run its last task, so that nothing can be queued.
  bool is_gone() const { return is_gone_; }
  void OnEndpointGone();

  uint64_t spare_window_bytes() const {
    return most_window_bytes_ - std::min(counts.window_bytes, most_window_bytes_);
  }

  Counts counts;

 private:
  using Jobs = std::deque<std::shared_ptr<Job>>;

  void Queue(Jobs& jobs, Job& job) {
    if (!job.is_queued_) QueueAnew(jobs, job);
  }
  void QueueAnew(Jobs& jobs, Job& job);
  void Schedule();
  void ScheduleWhatIsLeft();
  void Run();
  static void RunFirst(Jobs& jobs, StreamLock& lock);
  bool LookAtClock();

  Core* const core_;
  const std::shared_ptr<Inbox> inbox_;
  const BufferPool::Handle own_pool_;
  BufferPool* const pool_;
  MsgBuf pool_anchor_;  // A pool lives until its last buffer is freed.
  const uint64_t most_window_bytes_;

  std::mutex mutex_;
  Jobs streams_;
  Jobs carriers_;
  bool is_scheduled_ = false;
  bool is_gone_;

  // The clock is read less often while messages are quickly dealt with.
  Instant turn_began_{};
  Instant last_look_{};
  int messages_between_looks_ = 1;
  int messages_to_next_look_ = 1;
};

}  // namespace flit::internal
