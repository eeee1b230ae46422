#pragma once

#include <cstddef>
#include <deque>
#include <memory>

#include "flit/base/object_pool.h"
#include "flit/rpc/memory/memory_budget.h"
#include "flit/rpc/runtime/context.h"
#include "flit/rpc/server/handler_table.h"
#include "flit/rpc/server/orders.h"
#include "flit/rpc/server/server_call.h"

namespace flit::internal {

// What all of an endpoint's server sessions share.
struct ServerContext {
  ServerContext(Context& shared, CallSink& call_sink)
      : endpoint(shared),
        sink(call_sink),
        memory(shared.options.limits.reassembly_bytes,
               shared.options.limits.reassembly_bytes_per_session) {}

  Context& endpoint;
  CallSink& sink;
  HandlerTable handlers;
  MemoryBudget memory;
  ObjectPool<InboundTransfer> transfers;
  ObjectPool<ServerCall> calls;

  size_t active_calls = 0;  // Arriving or running.
  size_t retained_bytes = 0;
  IntrusiveList<ServerCall> large_replies;  // Least recently pulled first.
  // The latest sign that some client may still want a retained reply.
  Instant replies_wanted_at{};
  std::deque<std::unique_ptr<Order>> finished_orders;  // Their callbacks have yet to run.
  bool starting = false;                               // A Server is still adding methods.
  bool draining = false;
};

}  // namespace flit::internal
