// Implements Channel.
#include "flit/rpc/channel.h"

#include <atomic>
#include <future>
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
#include "flit/rpc/memory/block.h"

namespace flit {
namespace {

// Refusals and cancellations that may wait for the channel's thread. A caller that outruns even
// these has to wait, since a callback may run nowhere else.
constexpr uint32_t kMostErrands = 65'536;

absl::Status Backlogged() {
  return internal::NotRun(absl::ResourceExhaustedError(
      "max_queued_calls are waiting for the channel's thread; retry after a call completes"));
}

}  // namespace

class Channel::Progress {
 public:
  Progress(Endpoint& endpoint, std::string_view address, uint32_t most_posted)
      : session_(endpoint.Connect(address)),
        mailbox_(endpoint.mailbox()),
        most_posted_(most_posted) {}

  absl::Status StartThread(Endpoint endpoint) {
    endpoint.DetachThread();
    auto owned = std::make_unique<Endpoint>(std::move(endpoint));
    endpoint_ = owned.get();
    absl::StatusOr<std::jthread> thread = internal::StartThread(
        "flit-channel", [this, owned = std::move(owned)]() mutable { Run(std::move(owned)); });
    if (!thread.ok()) return thread.status();
    thread_ = *std::move(thread);
    return absl::OkStatus();
  }

  // Ends the thread, whose last callbacks may still use the channel, and then frees `progress`.
  static void Destroy(std::unique_ptr<Progress>& progress) {
    // A child of fork() has no thread to stop.
    if (progress != nullptr && progress->inherited()) std::ignore = progress.release();
    if (progress == nullptr) return;
    if (progress->OnOwnThread())
      internal::Die("a Channel was destroyed by one of its own callbacks");
    progress->mailbox_.Post([&stopping = progress->stopping_] { stopping = true; }).IgnoreError();
    progress->thread_.join();
    progress.reset();
  }

  bool inherited() const { return fork_.inherited(); }
  bool OnOwnThread() const { return running_here_ == this; }
  const Session& session() const { return session_; }
  Endpoint& endpoint() const { return *endpoint_; }

  CallId Call(MethodId method, Message request, CallOptions options, ReplyCallback done) {
    if (inherited()) [[unlikely]]
      return session_.Call(method, std::move(request), std::move(done));  // It refuses at once.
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
      options.deadline =
          std::min(options.deadline,
                   internal::After(Instant::clock::now(),
                                   std::max<Duration>(*options.timeout, Duration::zero())));
    }
    Post([this, id, method, request = std::move(request), options = std::move(options),
          done = std::move(done)]() mutable {
      --posted_;
      Start(id, method, std::move(request), std::move(options), std::move(done));
    });
    return id;
  }

  // Always posted, so that it follows a call that another thread has posted.
  void Cancel(CallId id) {
    if (inherited()) return;
    AwaitRoomForErrand();
    mailbox_
        .Post([this, id] {
          OnErrandTaken();
          if (const auto call = calls_.find(id); call != calls_.end())
            session_.Cancel(call->second);
        })
        .IgnoreError();  // The destructor cancels everything.
  }

  template <typename Result>
  Result Ask(Result (Session::*question)() const) {
    if (OnOwnThread() || inherited()) return (session_.*question)();
    std::packaged_task<Result()> task([&] { return (session_.*question)(); });
    std::future<Result> answer = task.get_future();
    Post(std::move(task));
    return answer.get();
  }

 private:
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
      internal::Die("a Channel was used by one thread while another destroyed it");
    }
  }

  void Start(CallId id, MethodId method, Message request, CallOptions options, ReplyCallback done) {
    const CallId started =
        session_.Call(method, std::move(request), std::move(options),
                      [this, id, done = std::move(done)](absl::StatusOr<MsgBuf> reply) mutable {
                        calls_.erase(id);
                        if (done) done(std::move(reply));
                      });
    calls_.emplace(id, started);
  }

  static inline thread_local const Progress* running_here_ = nullptr;

  // Only the channel's own thread uses these.
  Session session_;
  absl::flat_hash_map<CallId, CallId> calls_;  // The session's id for each of the channel's.
  bool stopping_ = false;

  Endpoint* endpoint_;  // The thread destroys it.
  const Mailbox mailbox_;
  const uint32_t most_posted_;
  std::atomic<uint32_t> posted_ = 0;
  std::atomic<uint32_t> errands_ = 0;
  std::atomic<uint64_t> last_id_ = 0;
  std::jthread thread_;
  internal::ForkWatch fork_;
};

absl::StatusOr<Channel> Channel::Create(std::string_view address, const EndpointOptions& options) {
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
  if (!endpoint.ok()) return endpoint.status();
  auto progress = std::make_unique<Progress>(*endpoint, address, options.limits.max_queued_calls);
  if (absl::Status status = progress->StartThread(*std::move(endpoint)); !status.ok())
    return status;
  return Channel(std::move(progress));
}

Channel::Channel(std::unique_ptr<Progress> progress) : progress_(std::move(progress)) {}

Channel::Channel(Channel&& other) noexcept = default;

Channel& Channel::operator=(Channel&& other) noexcept {
  if (this != &other) {
    Progress::Destroy(progress_);
    progress_ = std::move(other.progress_);
  }
  return *this;
}

Channel::~Channel() { Progress::Destroy(progress_); }

Channel::Progress& Channel::existing() const {
  if (progress_ == nullptr) internal::Die("a moved-from Channel was used");
  return *progress_;
}

CallId Channel::Call(MethodId method, Message request, CallOptions options,
                     ReplyCallback done) const {
  return existing().Call(method, std::move(request), std::move(options), std::move(done));
}

absl::StatusOr<MsgBuf> Channel::CallBlocking(MethodId method, Message request,
                                             CallOptions options) const {
  if (existing().OnOwnThread()) {
    return internal::NotRun(absl::FailedPreconditionError(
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

void Channel::Cancel(CallId call) const { existing().Cancel(call); }

MsgBuf Channel::Allocate(size_t size) const {
  return internal::Zeroed(Allocate(size, kUninitialized));
}

absl::StatusOr<MsgBuf> Channel::TryAllocate(size_t size) const {
  return internal::Zeroed(TryAllocate(size, kUninitialized));
}

MsgBuf Channel::Allocate(size_t size, Uninitialized) const {
  return existing().session().Allocate(size, kUninitialized);
}

absl::StatusOr<MsgBuf> Channel::TryAllocate(size_t size, Uninitialized) const {
  return existing().session().TryAllocate(size, kUninitialized);
}

absl::StatusOr<MemoryRegion> Channel::RegisterMemory(std::span<std::byte> memory,
                                                     Pinning pinning) const {
  return existing().endpoint().RegisterMemory(memory, pinning);
}

MsgBuf Channel::Copy(std::span<const std::byte> bytes) const {
  return existing().session().Copy(bytes);
}

const std::string& Channel::address() const { return existing().session().address(); }

SessionState Channel::state() const { return existing().Ask(&Session::state); }

SessionStats Channel::stats() const { return existing().Ask(&Session::stats); }

}  // namespace flit
