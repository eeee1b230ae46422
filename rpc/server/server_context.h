// What all of an endpoint's server sessions share.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "flit/base/exception_barrier.h"
#include "flit/base/object_pool.h"
#include "flit/base/timers.h"
#include "flit/rpc/link/resequencer.h"
#include "flit/rpc/memory/memory_budget.h"
#include "flit/rpc/rdma/rdma_context.h"
#include "flit/rpc/server/handler_table.h"
#include "flit/rpc/server/order.h"
#include "flit/rpc/server/server_call.h"

namespace flit::internal {

// What the streams of an endpoint hear from its server sessions.
class ServerStreamListener {
 public:
  // With `is_renewing`, the client will come back in a new session. It must run no application
  // code.
  virtual void OnSessionClosed(const ServerCalls& session, bool is_renewing) = 0;
  // Whether no stream is open, and clients have all that was sent on those that have ended.
  virtual bool IsDrained() = 0;
  // Whether some client has yet to come back for its streams.
  virtual bool AwaitsRenewal() = 0;

 protected:
  ~ServerStreamListener() = default;
};

struct ServerContext {
  // These belong to the endpoint.
  const EndpointOptions& options;
  EndpointStats& stats;
  Environment& clock;
  TimerQueue& timers;
  Log& log;
  ExceptionBarrier& barrier;
  BufferPool& pool;
  RdmaContext& rdma;
  Resequencer& resequencer;
  CallSink& sink;

  const Limits limits = options.limits;
  HandlerTable handlers = {};
  // For requests that arrive in pieces.
  MemoryBudget memory{options.limits.reassembly_bytes, options.limits.reassembly_bytes_per_session};
  ObjectPool<InboundTransfer> transfers = {};
  ObjectPool<ServerCall> calls = {};
  // A bare call that has been answered. The next call takes it, which is cheaper than making one:
  // it is still bare, in the running phase and without a manifest.
  ServerCall* spare_call = nullptr;

  size_t active_calls = 0;      // Arriving or running.
  size_t active_exchanges = 0;  // Those among them that move the records of streams.
  // Zero while draining, so that the usual call needs no test of its own for that.
  size_t most_active_calls = limits.max_active_handlers;
  uint64_t handler_runs = 0;
  size_t retained_bytes = 0;
  IntrusiveList<ServerCall> large_replies = {};  // Least recently pulled first.
  Instant replies_wanted_at{};  // The latest sign that some client may still want a kept reply.
  std::deque<std::unique_ptr<Order>> finished_orders = {};  // Their callbacks have yet to run.
  // Closed sessions whose last handler has answered, by index.
  std::vector<uint32_t> ended_sessions = {};
  ServerStreamListener* streams = nullptr;
  bool starting = false;  // A Server is still adding methods.
  bool draining = false;  // The server is shutting down, and takes no new calls.
};

}  // namespace flit::internal
