// Implements ReplicaSet, mostly by checking the calling thread and forwarding to Router.
#include "flit/rpc/cluster/replica_set.h"

#include <optional>
#include <tuple>
#include <utility>

#include "flit/rpc/api/start_pending_call.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/cluster/router.h"
#include "flit/rpc/streams/endpoint_streams.h"

namespace flit {
namespace {

using internal::Core;
using internal::Router;

absl::Status CheckSetOptions(const ReplicaSetOptions& options) {
  const auto is_sane = [](Duration time) {
    return time > Duration::zero() && time <= std::chrono::hours(24);
  };
  if (options.max_attempts < 1 || options.max_attempts > 100)
    return absl::InvalidArgumentError("max_attempts must be from 1 to 100");
  if (!(options.retry_ratio >= 0 && options.retry_ratio <= 100))
    return absl::InvalidArgumentError("retry_ratio must be from 0 to 100");
  for (const auto& [name, time] :
       {std::pair("first_backoff", options.first_backoff),
        std::pair("hedge_after", options.hedge_after.value_or(Duration(1))),
        std::pair("health_interval", options.health_interval),
        std::pair("refresh_interval", options.refresh_interval)}) {
    if (!is_sane(time))
      return absl::InvalidArgumentError(std::string(name) + " must be positive, and at most a day");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ReplicaSet> ReplicaSet::Create(Endpoint& endpoint, Replicas replicas,
                                              const ReplicaSetOptions& options) {
  if (absl::Status status = CheckSetOptions(options); !status.ok()) return status;
  Session anchor = endpoint.Connect("");
  anchor.session_->Close(absl::CancelledError("the endpoint was destroyed"));
  auto router = std::make_shared<Router>(*anchor.core_, options);
  ReplicaSet set(std::move(anchor), std::move(router));
  if (absl::Status status = set.router_->Begin(std::move(replicas)); !status.ok()) return status;
  return set;
}

ReplicaSet::ReplicaSet(Session anchor, std::shared_ptr<Router> router)
    : anchor_(std::move(anchor)), router_(std::move(router)) {}

ReplicaSet::ReplicaSet(ReplicaSet&& other) noexcept = default;

ReplicaSet& ReplicaSet::operator=(ReplicaSet other) noexcept {
  std::swap(anchor_, other.anchor_);
  std::swap(router_, other.router_);
  return *this;
}

ReplicaSet::~ReplicaSet() {
  if (router_ == nullptr) return;
  Core& core = *anchor_.core_;
  if (core.inherited()) {
    // A child of fork() frees nothing of its parent's endpoint.
    std::ignore = new std::shared_ptr(std::move(router_));
    return;
  }
  auto close = [router = std::move(router_)] {
    router->Close(absl::CancelledError("the replica set was destroyed"));
  };
  if (core.guard().IsOwner()) {
    close();
  } else {
    // If this fails, the endpoint has closed the router already.
    core.inbox()->Post(std::move(close), internal::Inbox::Sender::kFlit);
  }
}

[[gnu::always_inline]] inline bool ReplicaSet::MayCall() {
  if (router_ == nullptr) [[unlikely]]
    internal::Die("a moved-from ReplicaSet was used");
  return anchor_.core_->TakeOwnership();
}

Router* ReplicaSet::OwnedRouter(const char* operation) const {
  if (router_ == nullptr) internal::Die("a moved-from ReplicaSet was used");
  Core& core = *anchor_.core_;
  if (core.inherited() || core.guard().closed()) return nullptr;
  core.RequireOwnership(operation);
  return router_.get();
}

CallId ReplicaSet::Call(MethodId method, Message request, CallOptions options, ReplyCallback done) {
  if (!MayCall()) [[unlikely]]
    return anchor_.Call(method, {}, std::move(done));
  return anchor_.core_->client().Call(*router_, method, std::move(request), &options,
                                      std::move(done));
}

CallId ReplicaSet::Call(MethodId method, Message request, ReplyCallback done) {
  if (!MayCall()) [[unlikely]]
    return anchor_.Call(method, {}, std::move(done));
  return anchor_.core_->client().Call(*router_, method, std::move(request), nullptr,
                                      std::move(done));
}

PendingCall ReplicaSet::CallAsync(MethodId method, Message request, CallLimits limits,
                                  MsgBuf reply_buffer) {
  if (!MayCall()) [[unlikely]]
    return anchor_.CallAsync(method, {});
  CallOptions options = internal::OptionsOf(limits, std::move(reply_buffer));
  return {*anchor_.core_, *router_, method, std::move(request), &options};
}

PendingCall ReplicaSet::CallAsync(MethodId method, Message request) {
  if (!MayCall()) [[unlikely]]
    return anchor_.CallAsync(method, {});
  return {*anchor_.core_, *router_, method, std::move(request), nullptr};
}

PendingCall ReplicaSet::CallWithBulk(MethodId method, Message request, std::span<const Bulk> bulk,
                                     CallLimits limits) {
  if (!MayCall()) return anchor_.CallAsync(method, {});
  limits.bulk = bulk;
  CallOptions options = internal::OptionsOf(limits);
  return {*anchor_.core_, *router_, method, std::move(request), &options};
}

absl::StatusOr<MsgBuf> ReplicaSet::CallBlocking(MethodId method, Message request,
                                                CallOptions options) {
  if (!MayCall() || anchor_.core_->in_poll()) return anchor_.CallBlocking(method, {});
  Core& core = *anchor_.core_;  // A callback that runs meanwhile may destroy this set.
  std::optional<absl::StatusOr<MsgBuf>> outcome;
  Call(method, std::move(request), std::move(options),
       [&](absl::StatusOr<MsgBuf> reply) { outcome.emplace(std::move(reply)); });
  while (!outcome) core.RunOnce(kForever);
  return *std::move(outcome);
}

ClientStream ReplicaSet::OpenStream(MethodId method, StreamOptions options) {
  MayCall();
  return OpenFromAnyThread(method, std::move(options));
}

ClientStream ReplicaSet::OpenFromAnyThread(MethodId method, StreamOptions options) const {
  return internal::EndpointStreams::Of(*anchor_.core_)
      .client()
      .Open(method, std::move(options),
            [weak = std::weak_ptr(router_)](internal::Client& client, internal::ClientCall& call,
                                            const CallOptions& routing) {
              if (const std::shared_ptr<Router> router = weak.lock())
                return router->Start(call, &routing);
              client.Fail(call,
                          internal::NotRun(absl::CancelledError("the replica set was destroyed")));
            });
}

bool ReplicaSet::Cancel(CallId call) {
  Router* router = OwnedRouter("ReplicaSet::Cancel");
  return router != nullptr && router->Cancel(call);
}

void ReplicaSet::Pin(std::string_view address) {
  if (Router* router = OwnedRouter("ReplicaSet::Pin")) router->Pin(address);
}

Session* ReplicaSet::session(std::string_view address, int thread) {
  Router* router = OwnedRouter("ReplicaSet::session");
  return router == nullptr ? nullptr : router->SessionTo(address, thread);
}

ReplicaSetStats ReplicaSet::stats() const {
  const Router* router = OwnedRouter("ReplicaSet::stats");
  return router == nullptr ? ReplicaSetStats() : router->Stats();
}

}  // namespace flit
