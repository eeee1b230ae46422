// Implements Session.
#include "flit/rpc/session.h"

#include <memory>
#include <optional>

#include "flit/rpc/api/start_pending_call.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/runtime/core.h"
#include "flit/rpc/runtime/inherited.h"
#include "flit/rpc/streams/endpoint_streams.h"

namespace flit {
namespace {

using internal::Core;
using internal::Inbox;
using internal::NotRun;

void RequireNotEmpty(const internal::ClientSession* session) {
  if (session == nullptr) [[unlikely]]
    internal::Die("an empty or moved-from Session was used");
}

absl::Status WhyNotOwner(const Core& core) {
  if (core.inherited()) return NotRun(internal::Inherited());
  return NotRun(core.guard().closed()
                    ? absl::CancelledError("the endpoint was destroyed")
                    : absl::FailedPreconditionError(
                          "the call was made on a thread that does not own the endpoint; post to "
                          "its Mailbox instead"));
}

CallId RefuseCall(Core& core, ReplyCallback done) {
  if (!done) return {};
  Inbox::Task refuse = [done = std::move(done), status = WhyNotOwner(core)]() mutable {
    done(status);
  };
  // NOLINTNEXTLINE(bugprone-use-after-move): a Post that fails leaves its task alone.
  if (!core.inbox()->Post(std::move(refuse), Inbox::Sender::kFlit)) refuse();
  return {};
}

}  // namespace

Session::~Session() {
  if (session_ == nullptr) return;
  if (core_->guard().IsOwner()) {
    session_->Abandon();
  } else if (!core_->inbox()->Post([session = session_] { session->Abandon(); },
                                   Inbox::Sender::kFlit)) {
    core_->DropHandle();
  }
}

CallId Session::Call(MethodId method, Message request, CallOptions options, ReplyCallback done) {
  RequireNotEmpty(session_);
  if (!core_->TakeOwnership()) [[unlikely]]
    return RefuseCall(*core_, std::move(done));
  return core_->client().Call(*session_, method, std::move(request), &options, std::move(done));
}

CallId Session::Call(MethodId method, Message request, ReplyCallback done) {
  RequireNotEmpty(session_);
  if (!core_->TakeOwnership()) [[unlikely]]
    return RefuseCall(*core_, std::move(done));
  return core_->client().Call(*session_, method, std::move(request), nullptr, std::move(done));
}

PendingCall Session::CallAsync(MethodId method, Message request, CallLimits limits,
                               MsgBuf reply_buffer) {
  RequireNotEmpty(session_);
  if (!core_->TakeOwnership()) [[unlikely]]
    return PendingCall(WhyNotOwner(*core_));
  CallOptions options = internal::OptionsOf(limits, std::move(reply_buffer));
  return {*core_, *session_, method, std::move(request), &options};
}

PendingCall Session::CallAsync(MethodId method, Message request) {
  RequireNotEmpty(session_);
  if (!core_->TakeOwnership()) [[unlikely]]
    return PendingCall(WhyNotOwner(*core_));
  return {*core_, *session_, method, std::move(request), nullptr};
}

PendingCall Session::CallWithBulk(MethodId method, Message request, std::span<const Bulk> bulk,
                                  CallLimits limits) {
  RequireNotEmpty(session_);
  if (!core_->TakeOwnership()) return PendingCall(WhyNotOwner(*core_));
  limits.bulk = bulk;
  CallOptions options = internal::OptionsOf(limits);
  return {*core_, *session_, method, std::move(request), &options};
}

absl::StatusOr<MsgBuf> Session::CallBlocking(MethodId method, Message request,
                                             CallOptions options) {
  RequireNotEmpty(session_);
  Core& core = *core_;  // A callback that runs meanwhile may destroy this Session.
  if (!core.TakeOwnership()) return WhyNotOwner(core);
  if (core.in_poll()) {
    return NotRun(absl::FailedPreconditionError(
        "a blocking call was made inside a handler or callback; use Call with a callback"));
  }
  std::optional<absl::StatusOr<MsgBuf>> outcome;
  core.client().Call(*session_, method, std::move(request), &options,
                     [&](absl::StatusOr<MsgBuf> reply) { outcome.emplace(std::move(reply)); });
  while (!outcome) core.RunOnce(kForever);
  return *std::move(outcome);
}

ClientStream Session::OpenStream(MethodId method, StreamOptions options) {
  RequireNotEmpty(session_);
  // A blocking wait polls only an endpoint that its thread has claimed.
  core_->TakeOwnership();
  return OpenFromAnyThread(method, std::move(options));
}

ClientStream Session::OpenFromAnyThread(MethodId method, StreamOptions options) const {
  const uint64_t id = internal::ObjectPool<internal::ClientSession>::IdOf(session_);
  return internal::EndpointStreams::Of(*core_).client().Open(
      method, std::move(options),
      [id](internal::Client& client, internal::ClientCall& call, const CallOptions&) {
        internal::ClientSession* session = client.FindSession(id);
        if (session != nullptr) return session->Start(call);
        client.Fail(call, NotRun(absl::CancelledError("the session was destroyed")));
      });
}

bool Session::Cancel(CallId call) {
  RequireNotEmpty(session_);
  if (core_->guard().closed()) return false;
  core_->RequireOwnership("Session::Cancel");
  return core_->client().Cancel(*session_, call);
}

absl::Status Session::SetRateLimit(double bits_per_s) {
  RequireNotEmpty(session_);
  if (!(bits_per_s >= kMinRateLimit)) {
    return absl::InvalidArgumentError(
        "a session's rate limit must be at least 100,000 bits a second");
  }
  if (core_->guard().closed()) return absl::OkStatus();
  core_->RequireOwnership("Session::SetRateLimit");
  session_->SetRateCap(bits_per_s / 8);
  return absl::OkStatus();
}

MsgBuf Session::Allocate(size_t size) const {
  return internal::Zeroed(Allocate(size, kUninitialized));
}

absl::StatusOr<MsgBuf> Session::TryAllocate(size_t size) const {
  return internal::Zeroed(TryAllocate(size, kUninitialized));
}

MsgBuf Session::Allocate(size_t size, Uninitialized) const {
  RequireNotEmpty(session_);
  return core_->pool().Allocate(size);
}

absl::StatusOr<MsgBuf> Session::TryAllocate(size_t size, Uninitialized) const {
  RequireNotEmpty(session_);
  return core_->pool().TryAllocate(size);
}

MsgBuf Session::Copy(std::span<const std::byte> bytes) const {
  RequireNotEmpty(session_);
  return core_->pool().Copy(bytes);
}

SessionState Session::state() const {
  RequireNotEmpty(session_);
  if (core_->inherited()) return SessionState::kClosed;
  if (!core_->guard().closed()) core_->RequireOwnership("Session::state");
  return session_->state();
}

void Session::Watch(Function<void(SessionState)> watcher) {
  RequireNotEmpty(session_);
  if (core_->inherited() || core_->guard().closed()) return;
  core_->RequireOwnership("Session::Watch");
  if (!watcher) return session_->SetObserver(nullptr);
  // The posted tasks hold it weakly, so that none runs it after it has been replaced.
  auto shared = std::make_shared<Function<void(SessionState)>>(std::move(watcher));
  session_->SetObserver([&inbox = *core_->inbox(), shared = std::move(shared)](SessionState state) {
    inbox.Post(
        [weak = std::weak_ptr(shared), state] {
          if (const auto current = weak.lock()) (*current)(state);
        },
        Inbox::Sender::kFlit);
  });
}

const std::string& Session::address() const {
  RequireNotEmpty(session_);
  return session_->address();
}

SessionStats Session::stats() const {
  RequireNotEmpty(session_);
  if (core_->inherited()) return {};
  if (!core_->guard().closed()) core_->RequireOwnership("Session::stats");
  return session_->stats();
}

}  // namespace flit
