// What all of an endpoint's client sessions share.
#pragma once

#include <algorithm>
#include <cstddef>

#include "flit/base/exception_barrier.h"
#include "flit/base/object_pool.h"
#include "flit/base/timers.h"
#include "flit/cc/timing_wheel.h"
#include "flit/rpc/client/client_call.h"
#include "flit/rpc/client/recent_senders.h"
#include "flit/rpc/client/stream_listener.h"
#include "flit/rpc/handshake/handshake_setup.h"
#include "flit/rpc/link/resequencer.h"
#include "flit/rpc/rdma/rdma_context.h"
#include "flit/rpc/transfer/context.h"

namespace flit::internal {

// A session as the scheduler sees it. It is in the ready list until it has sent what it may, and
// then in the timing wheel if the rest has to wait. The wheel never holds a call or a packet, so a
// call can end at any time without leaving anything behind there.
class Sender : public ListNode, public cc::TimingWheel::Entry {
 public:
  // A routine session is connected on one unpaced link, and has nothing to send but new calls, so
  // it skips the tests for everything else. Whatever gives it other work must clear this, as
  // MarkReady does. ClientSession sets it again once it has made all those tests.
  bool routine = false;
};

// The running totals of SessionStats.
struct SessionCounters {
  uint64_t credit_stalls = 0;
  uint64_t retransmits = 0;
  uint64_t reconnects = 0;
};

struct ClientContext {
  void MarkReady(Sender& sender) {
    sender.routine = false;
    MarkReadyForCalls(sender);
  }
  void MarkReadyForCalls(Sender& sender) {
    if (!sender.linked()) ready.PushBack(sender);
  }

  // The calls that share the receive budget: all but those whose server is silent.
  uint32_t AwaitedCalls() const {
    return calls.size() - std::min<size_t>(stuck_calls, calls.size());
  }

  void CountRetransmit(SessionCounters& session) {
    ++session.retransmits;
    ++stats.retransmits;
  }

  // Runs the interceptors, and puts the context in front of the request. Returns false if it has
  // failed the call instead. `given` may be null.
  bool AddContext(ClientCall& call, CallOptions* given);
  void AddToRequest(ClientCall& call, const Context& context);
  // Runs the callback of a call that has a reply, and frees the call.
  void Succeed(ClientCall& call) {
    if (call.extras != nullptr && !TakeReplyContext(call)) [[unlikely]]
      return failed.PushBack(call);
    ++calls_succeeded;
    if (call.done) [[likely]]
      barrier.Run("a call's callback", [&] { call.done(std::move(call.reply)); });
    calls.Delete(&call);
  }
  // Returns false, having set the call's status, if the reply turns out to be a failure.
  bool TakeReplyContext(ClientCall& call);
  void OnPush(Sender& session, std::span<const std::byte> batch) const;
  // Call just before the callback of a call that has extras.
  void Conclude(ClientCall& call);

  // These belong to the endpoint.
  const EndpointOptions& options;
  EndpointStats& stats;
  TimerQueue& timers;
  Log& log;
  ExceptionBarrier& barrier;
  BufferPool& pool;
  RdmaContext& rdma;
  Resequencer& resequencer;
  Rails& rails;
  HandshakeSetup& handshakes;
  Environment& clock;
  // Thread-safe. Has the endpoint's thread cancel the call, if it is still there.
  std::function<void(CallId)> cancel_soon;
  ClientStreamListener* streams = nullptr;

  // For replies that arrive in pieces.
  MemoryBudget memory{options.limits.reassembly_bytes, options.limits.reassembly_bytes_per_session};
  ObjectPool<Transfer> uploads = {};
  ObjectPool<Download> downloads = {};
  ObjectPool<ClientCall> calls = {};

  size_t stuck_calls = 0;

  IntrusiveList<Sender> ready = {};
  cc::TimingWheel wheel = {};
  IntrusiveList<Sender> blocked = {};     // Waiting for a device that is backed up.
  IntrusiveList<ClientCall> failed = {};  // Their callbacks have yet to run.
  // Every call counts these, so they are kept at hand and join the EndpointStats on demand.
  uint64_t calls_started = 0;
  uint64_t calls_succeeded = 0;
  uint64_t reply_bytes_copied = 0;
  RecentSenders recent{timers, rails.first.properties.min_loss_timeout / 2};
  // Copies of the options that every call reads.
  const Duration default_timeout = options.default_timeout;
  const uint32_t max_queued_calls = options.limits.max_queued_calls;
  const size_t max_message_bytes = options.limits.max_message_bytes;
  const bool has_interceptors = !options.interceptors.client.empty();
  // A session looks closer at a call from this id up. So interceptors cost others no test of their
  // own.
  const MethodId first_unusual_method = has_interceptors ? 0 : kFirstReservedMethod;
};

}  // namespace flit::internal
