// What is behind a Channel or a ReplicaChannel: a thread that polls an endpoint, and makes the
// calls that other threads post to it.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "flit/base/die.h"
#include "flit/base/fork.h"
#include "flit/base/thread.h"
#include "flit/base/timers.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/endpoint.h"

namespace flit::internal {

// `Link` is a Session or a ReplicaSet. All members are thread-safe.
template <typename Link>
class CallerThread {
 public:
  static absl::StatusOr<std::unique_ptr<CallerThread>> Create(Endpoint endpoint, Link link,
                                                              const EndpointOptions& options) {
    std::unique_ptr<CallerThread> caller(
        new CallerThread(std::move(link), endpoint.mailbox(), options.limits.max_queued_calls));
    endpoint.DetachThread();
    auto owned = std::make_unique<Endpoint>(std::move(endpoint));
    caller->endpoint_ = owned.get();
    absl::StatusOr<std::jthread> thread = StartThread(
        "flit-channel",
        [&self = *caller, owned = std::move(owned)]() mutable { self.Run(std::move(owned)); });
    if (!thread.ok()) return thread.status();
    caller->thread_ = *std::move(thread);
    return caller;
  }

  // Ends the thread, whose last callbacks may still use the channel, and then frees `caller`.
  static void Destroy(std::unique_ptr<CallerThread>& caller) {
    // A child of fork() has no thread to stop.
    if (caller != nullptr && caller->inherited()) std::ignore = caller.release();
    if (caller == nullptr) return;
    if (caller->OnOwnThread()) Die("a Channel was destroyed by one of its own callbacks");
    caller->mailbox_.Post([&stopping = caller->stopping_] { stopping = true; }).IgnoreError();
    caller->thread_.join();
    caller.reset();
  }

  bool inherited() const { return fork_.inherited(); }
  bool OnOwnThread() const { return running_here_ == this; }
  const Link& link() const { return link_; }
  Endpoint& endpoint() const { return *endpoint_; }

  CallId Call(MethodId method, Message request, CallOptions options, ReplyCallback done) {
    if (inherited()) [[unlikely]]
      return link_.Call(method, std::move(request), std::move(done));  // It refuses at once.
    const CallId id{++last_id_};
    if (OnOwnThread()) {
      Start(id, method, std::move(request), std::move(options), std::move(done));
      return id;
    }
    if (posted_++ >= most_posted_) {
      --posted_;
      if (!done) return id;
      AwaitRoomForErrand();
      Post([this, done = std::move(done)]() mutable {
        OnErrandTaken();
        done(Backlogged());
      });
      return id;
    }
    // The time that it waits for the channel's thread counts too.
    if (options.timeout) {
      options.deadline = std::min(
          options.deadline,
          After(Instant::clock::now(), std::max<Duration>(*options.timeout, Duration::zero())));
    }
    Post([this, id, method, request = std::move(request), options = std::move(options),
          done = std::move(done)]() mutable {
      --posted_;
      Start(id, method, std::move(request), std::move(options), std::move(done));
    });
    return id;
  }

  absl::StatusOr<MsgBuf> CallBlocking(MethodId method, Message request, CallOptions options) {
    if (OnOwnThread()) {
      return NotRun(absl::FailedPreconditionError(
          "a blocking call was made inside a callback of its channel; use Call with a callback"));
    }
    std::promise<absl::StatusOr<MsgBuf>> promise;
    std::future<absl::StatusOr<MsgBuf>> outcome = promise.get_future();
    Call(method, std::move(request), std::move(options),
         [promise = std::move(promise)](absl::StatusOr<MsgBuf> reply) mutable {
           promise.set_value(std::move(reply));
         });
    return outcome.get();
  }

  // Always posted, so that it follows a call that another thread has posted.
  void Cancel(CallId id) {
    if (inherited()) return;
    AwaitRoomForErrand();
    mailbox_
        .Post([this, id] {
          OnErrandTaken();
          if (const auto call = calls_.find(id); call != calls_.end()) link_.Cancel(call->second);
        })
        .IgnoreError();  // The destructor cancels everything.
  }

  // Runs `use` with the link, on the thread, and waits for its result.
  template <typename Use, typename Result = std::invoke_result_t<Use&, Link&>>
  Result Ask(Use use) {
    if (OnOwnThread() || inherited()) return std::invoke(use, link_);
    std::packaged_task<Result()> task([&] { return std::invoke(use, link_); });
    std::future<Result> answer = task.get_future();
    Post(std::move(task));
    return answer.get();
  }

 private:
  // Refusals and cancellations that may wait for the channel's thread. A caller that outruns even
  // these has to wait, since a callback may run nowhere else.
  static constexpr uint32_t kMostErrands = 65'536;

  CallerThread(Link link, Mailbox mailbox, uint32_t most_posted)
      : link_(std::move(link)), mailbox_(std::move(mailbox)), most_posted_(most_posted) {}

  static absl::Status Backlogged() {
    return NotRun(absl::ResourceExhaustedError(
        "max_queued_calls are waiting for the channel's thread; retry after a call completes"));
  }

  void Run(std::unique_ptr<Endpoint> endpoint) {
    running_here_ = this;
    while (!stopping_) endpoint->RunOnce();
  }

  void AwaitRoomForErrand() {
    for (uint32_t now = errands_; now >= kMostErrands && !OnOwnThread(); now = errands_) {
      errands_.wait(now);
    }
    ++errands_;
  }

  void OnErrandTaken() {
    if (errands_-- >= kMostErrands) errands_.notify_all();
  }

  void Post(Function<void()> task) {
    if (!mailbox_.Post(std::move(task)).ok()) {
      Die("a Channel was used by one thread while another destroyed it");
    }
  }

  void Start(CallId id, MethodId method, Message request, CallOptions options, ReplyCallback done) {
    const CallId started =
        link_.Call(method, std::move(request), std::move(options),
                   [this, id, done = std::move(done)](absl::StatusOr<MsgBuf> reply) mutable {
                     calls_.erase(id);
                     if (done) done(std::move(reply));
                   });
    calls_.emplace(id, started);
  }

  static inline thread_local const CallerThread* running_here_ = nullptr;

  // Only the channel's own thread uses these.
  Link link_;
  absl::flat_hash_map<CallId, CallId> calls_;  // The link's id for each of the channel's.
  bool stopping_ = false;

  Endpoint* endpoint_;  // The thread destroys it.
  const Mailbox mailbox_;
  const uint32_t most_posted_;
  std::atomic<uint32_t> posted_ = 0;
  std::atomic<uint32_t> errands_ = 0;
  std::atomic<uint64_t> last_id_ = 0;
  std::jthread thread_;
  ForkWatch fork_;
};

}  // namespace flit::internal
