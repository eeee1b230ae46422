// What all of an endpoint's client sessions share.
#pragma once

#include <cstddef>

#include "flit/base/exception_barrier.h"
#include "flit/base/object_pool.h"
#include "flit/base/timers.h"
#include "flit/cc/timing_wheel.h"
#include "flit/rpc/client/client_call.h"
#include "flit/rpc/handshake/handshake_setup.h"
#include "flit/rpc/rdma/rdma_context.h"

namespace flit::internal {

// A session as the scheduler sees it. It is in the ready list until it has sent what it may, and
// then in the timing wheel if the rest has to wait. The wheel never holds a call or a packet, so a
// call can end at any time without leaving anything behind there.
class Sender : public ListNode, public cc::TimingWheel::Entry {
 public:
  virtual void Transmit(Instant now) = 0;

 protected:
  ~Sender() = default;
};

struct ClientContext {
  void MarkReady(Sender& sender) {
    if (!sender.linked()) ready.PushBack(sender);
  }

  void CountRetransmit(SessionStats& session) {
    ++session.retransmits;
    ++stats.retransmits;
  }

  // These belong to the endpoint.
  const EndpointOptions& options;
  EndpointStats& stats;
  TimerQueue& timers;
  Log& log;
  ExceptionBarrier& barrier;
  BufferPool& pool;
  RdmaContext& rdma;
  Rails& rails;
  HandshakeSetup& handshakes;

  // For replies that arrive in pieces.
  MemoryBudget memory{options.limits.reassembly_bytes, options.limits.reassembly_bytes_per_session};
  ObjectPool<Transfer> uploads = {};
  ObjectPool<Download> downloads = {};
  ObjectPool<ClientCall> calls = {};

  IntrusiveList<Sender> ready = {};
  cc::TimingWheel wheel = {};
  IntrusiveList<Sender> blocked = {};     // Waiting for a device that is backed up.
  IntrusiveList<ClientCall> failed = {};  // Their callbacks have yet to run.
  size_t calls_since_transmit = 0;
};

}  // namespace flit::internal
