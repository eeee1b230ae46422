// The functions that generated clients call to make a typed call in each of its forms.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/rpc/channel.h"
#include "flit/rpc/cluster/replica_channel.h"
#include "flit/rpc/protobuf/recycled.h"
#include "flit/rpc/protobuf/typed_method.h"
#include "flit/rpc/session.h"

namespace flit::internal {

// What a generated client can call over.
template <typename Link>
concept PolledLink = std::same_as<Link, Session> || std::same_as<Link, ReplicaSet>;
template <typename Link>
concept AnyLink = PolledLink<Link> || std::same_as<std::remove_const_t<Link>, Channel> ||
                  std::same_as<std::remove_const_t<Link>, ReplicaChannel>;

// Whether calls of the method must say that they are idempotent. Only replica sets ask.
template <typename Method, typename Link>
inline constexpr bool kSaysIdempotent = Method::kIdempotent && !std::same_as<Link, Session> &&
                                        !std::same_as<std::remove_const_t<Link>, Channel>;

template <typename Method>
CallLimits LimitsFor(CallLimits limits) {
  limits.idempotent |= Method::kIdempotent;
  return limits;
}

template <typename Done, typename Response>
concept CallbackFor = std::is_invocable_v<std::decay_t<Done>&, absl::StatusOr<Response>> &&
                      std::constructible_from<Function<void(absl::StatusOr<Response>)>, Done>;

template <typename Method>
using OutcomeOf = absl::StatusOr<typename Method::Output>;

// Marks `error` as "did not run", for a request that was never sent.
[[gnu::cold]] absl::Status Unsent(absl::Status error);
// Adds the method's name to an UNIMPLEMENTED error, which otherwise has only its id.
[[gnu::cold]] absl::Status NameUnknownMethod(const absl::Status& error, const char* method);

template <typename Method>
[[gnu::always_inline]] inline void DecodeReply(const absl::StatusOr<MsgBuf>& reply,
                                               OutcomeOf<Method>& outcome) {
  if (!reply.ok()) [[unlikely]] {
    outcome = NameUnknownMethod(reply.status(), Method::kName);
    return;
  }
  if (!outcome.ok()) outcome.emplace();
  absl::Status status = Decode(kResponseOf<Method>, *reply, *outcome, response_text<Method>);
  if (!status.ok()) [[unlikely]]
    outcome = std::move(status);
}

template <typename Done, typename Outcome>
void Complete(Done& done, Outcome&& outcome) {
  if constexpr (std::is_constructible_v<bool, Done&> && !std::is_empty_v<Done>) {
    if (!done) return;
  }
  done(std::forward<Outcome>(outcome));
}

// Gives `error` to the callback. It calls a reserved id, which is never sent, so that the callback
// runs on the same thread and at the same point as for any other refusal.
template <typename Method, typename Link, typename Done>
[[gnu::cold]] CallId Refuse(Link& link, const absl::Status& error, Done&& done) {
  return link.Call(
      kFirstReservedMethod, {},
      [error = Unsent(error), done = std::forward<Done>(done)](absl::StatusOr<MsgBuf>&&) mutable {
        Complete(done, OutcomeOf<Method>(std::move(error)));
      });
}

// `limits` may be null.
template <typename Method, typename Link, typename Done>
CallId CallTyped(Link& link, const typename Method::Input& request, const CallLimits* limits,
                 Done&& done) {
  MsgBuf encoded;
  if (const absl::Status status = Encode(kRequestOf<Method>, request, link, encoded); !status.ok())
      [[unlikely]] {
    return Refuse<Method>(link, status, std::forward<Done>(done));
  }
  auto on_reply = [done = std::forward<Done>(done)](absl::StatusOr<MsgBuf>&& reply) mutable {
    Recycled<OutcomeOf<Method>, void> outcome;
    DecodeReply<Method>(reply, *outcome);
    if (reply.ok()) outcome.Wear(reply->size());
    Complete(done, std::move(*outcome));
  };
  if (limits == nullptr && !kSaysIdempotent<Method, Link>)
    return link.Call(IdToCall<Method>(), std::move(encoded), std::move(on_reply));
  return link.Call(IdToCall<Method>(), std::move(encoded),
                   OptionsOf(LimitsFor<Method>(limits != nullptr ? *limits : CallLimits())),
                   std::move(on_reply));
}

template <typename Method, typename Link>
OutcomeOf<Method> CallTypedBlocking(Link& link, const typename Method::Input& request,
                                    CallLimits limits) {
  MsgBuf encoded;
  if (const absl::Status status = Encode(kRequestOf<Method>, request, link, encoded); !status.ok())
    return Unsent(status);
  OutcomeOf<Method> outcome;
  DecodeReply<Method>(link.CallBlocking(IdToCall<Method>(), std::move(encoded),
                                        OptionsOf(LimitsFor<Method>(limits))),
                      outcome);
  return outcome;
}

// A Task starts at once, so the references are last used before this returns.
template <typename Method, typename Link>
Task<OutcomeOf<Method>> CallTypedAsync(Link& session, const typename Method::Input& request,
                                       CallLimits limits) {
  static_assert(PolledLink<Link>,
                "a coroutine runs in its endpoint's polls, so it needs a Session or a ReplicaSet; "
                "over a channel, use the callback or blocking form");
  MsgBuf encoded;
  const absl::Status status = Encode(kRequestOf<Method>, request, session, encoded);
  if (!status.ok()) co_return Unsent(status);
  PendingCall call =
      session.CallAsync(IdToCall<Method>(), std::move(encoded), LimitsFor<Method>(limits));
  const absl::StatusOr<MsgBuf> reply = co_await call;
  OutcomeOf<Method> outcome;
  DecodeReply<Method>(reply, outcome);
  co_return std::move(outcome);
}

}  // namespace flit::internal
