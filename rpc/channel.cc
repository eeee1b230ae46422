#include "flit/rpc/channel.h"

#include <pthread.h>

#include <atomic>
#include <future>
#include <optional>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "flit/rpc/endpoint.h"
#include "flit/rpc/protocol/not_run.h"
#include "flit/rpc/protocol/timers.h"
#include "flit/transport/die.h"

namespace flit {
namespace {

absl::Status Backlogged() {
  return internal::NotRun(absl::ResourceExhaustedError(
      "max_queued_calls are waiting for the channel's thread; retry after a call completes"));
}

}  // namespace

class Channel::Progress {
 public:
  Progress(Endpoint endpoint, std::string_view address, uint32_t most_posted)
      : session_(endpoint.Connect(address)),
        mailbox_(endpoint.mailbox()),
        most_posted_(most_posted) {
    endpoint.DetachThread();
    auto owned = std::make_unique<Endpoint>(std::move(endpoint));
    endpoint_ = owned.get();
    thread_ = std::thread(&Progress::Run, this, std::move(owned));
  }

  void Stop() {
    if (OnOwnThread()) internal::Die("a Channel was destroyed by one of its own callbacks");
    mailbox_.Post([this] { stopping_ = true; }).IgnoreError();
    thread_.join();
  }

  bool OnOwnThread() const { return running_here_ == this; }
  const Session& session() const { return session_; }
  Endpoint& endpoint() const { return *endpoint_; }

  CallId Call(MethodId method, Message request, CallOptions options, ReplyCallback done) {
    const CallId id{++last_id_};
    if (OnOwnThread()) {
      Start(id, method, std::move(request), std::move(options), std::move(done));
      return id;
    }
    if (posted_++ >= most_posted_) {
      --posted_;
      if (done) Post([done = std::move(done)]() mutable { done(Backlogged()); });
      return id;
    }
    // The time that it waits for the channel's thread counts too.
    if (options.timeout) {
      options.deadline = std::min(
          options.deadline,
          internal::After(Instant::clock::now(), std::max(*options.timeout, Duration::zero())));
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
    mailbox_
        .Post([this, id] {
          if (const auto call = calls_.find(id); call != calls_.end())
            session_.Cancel(call->second);
        })
        .IgnoreError();  // The destructor cancels everything.
  }

  template <typename Result>
  Result Ask(Result (Session::*question)() const) {
    if (OnOwnThread()) return (session_.*question)();
    std::packaged_task<Result()> task([&] { return (session_.*question)(); });
    std::future<Result> answer = task.get_future();
    Post(std::move(task));
    return answer.get();
  }

 private:
  void Run(std::unique_ptr<Endpoint> endpoint) {
    running_here_ = this;
    pthread_setname_np(pthread_self(), "flit-channel");
    while (!stopping_) endpoint->RunOnce();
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

  // For the channel's own thread.
  Session session_;
  absl::flat_hash_map<CallId, CallId> calls_;  // The session's id for each of the channel's.
  bool stopping_ = false;

  Endpoint* endpoint_;  // The thread destroys it.
  const Mailbox mailbox_;
  const uint32_t most_posted_;
  std::atomic<uint32_t> posted_ = 0;
  std::atomic<uint64_t> last_id_ = 0;
  std::thread thread_;
};

absl::StatusOr<Channel> Channel::Create(std::string_view address, const EndpointOptions& options) {
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
  if (!endpoint.ok()) return endpoint.status();
  return Channel(
      std::make_unique<Progress>(*std::move(endpoint), address, options.limits.max_queued_calls));
}

Channel::Channel(std::unique_ptr<Progress> progress) : progress_(std::move(progress)) {}

Channel::Channel(Channel&& other) noexcept = default;

Channel& Channel::operator=(Channel&& other) noexcept {
  if (this != &other) {
    if (progress_ != nullptr) progress_->Stop();
    progress_ = std::move(other.progress_);
  }
  return *this;
}

Channel::~Channel() {
  if (progress_ != nullptr) progress_->Stop();
}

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

MsgBuf Channel::Allocate(size_t size) const { return existing().session().Allocate(size); }

absl::StatusOr<MsgBuf> Channel::TryAllocate(size_t size) const {
  return existing().session().TryAllocate(size);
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
