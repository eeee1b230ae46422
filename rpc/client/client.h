// An endpoint's client half: routes packets to sessions, lets them send, and delivers failures.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "flit/base/object_pool.h"
#include "flit/rpc/client/bounces.h"
#include "flit/rpc/client/client_context.h"
#include "flit/rpc/client/client_session.h"
#include "flit/rpc/transfer/context.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

class Client {
 public:
  // The arguments are the first members of a ClientContext.
  template <typename... EndpointParts>
  explicit Client(EndpointParts&&... parts) : client_{std::forward<EndpointParts>(parts)...} {
    client_.recent.SetReview([this](uint64_t id, Instant now) { Review(id, now); });
  }

  const ClientContext& context() const { return client_; }

  ClientSession* Connect(std::string_view address);

  // `target` is a ClientSession or a CallRouter. `options` may be null.
  template <typename Target>
  [[gnu::always_inline]] CallId Call(Target& target, MethodId method, Message&& request,
                                     CallOptions* options, ReplyCallback&& done) {
    ++client_.calls_started;
    ClientCall& call =
        *client_.calls.New(method, std::move(request), std::move(done), client_.default_timeout);
    const CallId id = IdOf(call);
    if (options != nullptr) {
      if (options->deadline != kNever) call.timeout = kForever;
      call.timeout = std::max<Duration>(options->timeout.value_or(call.timeout), Duration::zero());
      // A time before the clock began is as much past, and safe to subtract from.
      call.deadline = std::max(options->deadline, Instant{});
      call.waits_for_ready = options->wait_for_ready;
      call.reply = std::move(options->reply_buffer);
    }
    // A session itself intercepts a call that has no options.
    constexpr bool kIsRouted = std::is_base_of_v<CallRouter, Target>;
    if (((kIsRouted || options != nullptr) && Seldom(client_.has_interceptors)) ||
        (options != nullptr && HasContext(*options))) [[unlikely]] {
      if (!client_.AddContext(call, options)) return id;
    }
    if (options != nullptr && !options->bulk.empty() && !Expose(call, options->bulk)) [[unlikely]]
      return id;
    if constexpr (kIsRouted) {
      target.Start(call, options);
    } else {
      target.Start(call);
    }
    return id;
  }

  // A call of Flit's own, which no interceptor sees. The caller starts it.
  ClientCall& NewOwnCall(MethodId method, Message request, Instant deadline, ReplyCallback done);
  void AddToRequest(ClientCall& call, const Context& context) {
    client_.AddToRequest(call, context);
  }
  void SetStreamListener(ClientStreamListener& streams) { client_.streams = &streams; }

  void CancelIfThere(CallId id);
  bool Cancel(ClientSession& session, CallId id) {
    ClientCall* call = client_.calls.Find(static_cast<uint64_t>(id));
    return call != nullptr && session.Cancel(*call);
  }

  // These two require a call whose callback has not yet begun.
  bool Cancel(CallId id) {
    ClientCall& call = *client_.calls.Find(static_cast<uint64_t>(id));
    if (call.is_routed) return call.routing.router->Cancel(call);
    if (call.owner == nullptr) return false;
    call.owner->Cancel(call);
    return true;
  }
  void ReplaceCallback(CallId id, ReplyCallback done) {
    ClientCall& call = *client_.calls.Find(static_cast<uint64_t>(id));
    // Whoever gives up the callback may also free the place for the reply's metadata.
    if (!done && call.extras != nullptr) call.extras->reply_metadata = nullptr;
    call.done = std::move(done);
  }

  // These are for routers, which CloseAll closes while they are added.
  void AddRouter(CallRouter& router) { routers_.push_back(&router); }
  void RemoveRouter(CallRouter& router) { std::erase(routers_, &router); }
  // These two end a call that is in no session and no list. Succeed runs its callback at once.
  void Fail(ClientCall& call, absl::Status status) {
    call.status = std::move(status);
    client_.failed.PushBack(call);
  }
  void Succeed(ClientCall& call, MsgBuf reply);

  [[gnu::always_inline]] void OnData(wire::Packet packet, const RxPacket& received,
                                     const BurstTime& time) {
    if (ClientSession* session = Addressee(packet)) [[likely]]
      session->OnData(packet, received, time);
  }
  void OnControl(wire::Packet packet, Instant now) {
    if (ClientSession* session = Addressee(packet)) session->OnControl(packet, now);
  }

  ClientSession* SessionAt(uint32_t index) const {
    return sessions_.AtIndex(index % wire::kMostClientSessions);
  }
  ClientSession* FindSession(uint64_t id) const { return sessions_.Find(id); }
  void OnKeysChanged();
  void OnRoutesClosed() {
    sessions_.ForEach([](ClientSession& session) { session.OnRoutesClosed(); });
  }

  size_t calls_since_transmit() const { return client_.calls_started - started_at_transmit_; }
  bool has_ready_sessions() const { return !client_.ready.empty(); }
  void Transmit(Instant now);

  bool has_blocked_sessions() const { return !client_.blocked.empty(); }
  void RetryBlockedSessions();

  bool has_paced_sessions() const { return !client_.wheel.empty(); }
  Instant NextPacedRelease() const { return client_.wheel.NextRelease(); }
  void ReleasePacedSessions(Instant now) {
    while (auto* sender = static_cast<Sender*>(client_.wheel.Release(now)))
      client_.MarkReady(*sender);
  }

  // Work for the end of a poll: replies for which memory has become free, and failed calls.
  bool has_deferred_work() const { return client_.memory.has_granted() || !client_.failed.empty(); }
  void RunDeferredWork();

  // Closes every session that exists now. It may be called again for later ones.
  void CloseAll(const absl::Status& status);

  const ObjectPool<ClientSession>& sessions() const { return sessions_; }
  size_t session_count() const { return sessions_.size(); }
  size_t CountSessionsWithHandles() const;
  size_t reserved_bytes() const { return client_.memory.reserved_bytes(); }

 private:
  [[gnu::always_inline]] ClientSession* Addressee(wire::Packet packet) {
    ClientSession* session = SessionAt(packet.header().session);
    if (session == nullptr) [[unlikely]]
      ++client_.stats.drops.unknown_session;
    return session;
  }
  [[gnu::always_inline]] static bool HasContext(const CallOptions& options) {
    return !options.metadata.empty() || options.reply_metadata != nullptr ||
           options.parent.lineage() != nullptr;
  }
  // Puts the manifest in front of the request. Returns false if it has failed the call instead.
  bool Expose(ClientCall& call, std::span<const Bulk> bulks);

  void Review(uint64_t session_id, Instant now);

  ClientContext client_;
  ObjectPool<ClientSession> sessions_;
  uint64_t started_at_transmit_ = 0;
  // How many calls had started when a poll last left failures undelivered.
  std::optional<uint64_t> started_when_behind_;
  // Made with the first session, so that an endpoint which only serves pays nothing for them.
  std::optional<Bounces> bounces_;
  std::vector<CallRouter*> routers_;
};

}  // namespace flit::internal
