// The client's state for one call.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "flit/base/intrusive_list.h"
#include "flit/base/object_pool.h"
#include "flit/rpc/call.h"
#include "flit/rpc/client/call_router.h"
#include "flit/rpc/client/client_extras.h"
#include "flit/rpc/memory/memory_budget.h"
#include "flit/rpc/transfer/transfer.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

class ClientCalls;

// A reply that comes in pieces.
struct Download : MemoryBudget::Reservation {
  Download(CallMessages& call, uint32_t total, bool offered_rdma)
      : transfer(call, wire::kReplyPart, total, /*sends=*/false), by_rdma(offered_rdma) {}

  Transfer transfer;
  const bool by_rdma;
  bool is_short = false;  // It would have fitted one packet, given a larger grant.
  bool started = false;   // The call's `reply` has room for it.
};

// One call, from Session::Call until its callback has returned. It is in at most one list: its
// session's backlog, its router's waiting calls, or the endpoint's failed calls.
struct ClientCall : ListNode, CallMessages {
  ClientCall(MethodId method_id, Message&& message, ReplyCallback&& callback, Duration time_allowed)
      : CallMessages(std::move(message)),
        done(std::move(callback)),
        timeout(time_allowed),
        method(method_id) {}

  // Whether it holds nothing but its request's body and its callback.
  bool is_bare() const {
    const auto bits = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
    return (bits(upload) | bits(download) | bits(extras.get()) |
            bits(BufferAccess::BlockOf(reply)) | bits(BufferAccess::BlockOf(request.prefix()))) ==
           0;
  }
  // Null unless it has bulks.
  Exposure* exposure() const { return extras == nullptr ? nullptr : extras->exposure.get(); }
  bool has_context() const { return extras != nullptr && extras->context_bytes != 0; }
  ClientExtras& EnsureExtras() {
    if (extras == nullptr) extras = std::make_unique<ClientExtras>();
    return *extras;
  }
  bool has_transfers() const {
    return upload != nullptr || download != nullptr || exposure() != nullptr;
  }

  ReplyCallback done;
  absl::Status status;  // Set when the call fails.

  ClientCalls* owner = nullptr;  // Null once the outcome is settled.
  Duration timeout;
  Instant deadline = kNever;
  MethodId method;
  bool timeout_started = false;  // The timeout has been folded into the deadline.
  // Every byte of the request has reached the transport, so the handler may run.
  bool wholly_sent = false;
  bool waits_for_ready = false;
  bool is_routed = false;
  Transfer* upload = nullptr;
  Download* download = nullptr;
  std::unique_ptr<ClientExtras> extras;
  union {
    Routing routing;  // Initialised only if `is_routed`.
  };
};

// Whether calls of this method carry metadata, and pass through interceptors.
inline bool TakesContext(MethodId method) {
  return method < kFirstReservedMethod || method == kReflectionMethod || method == kStatsMethod;
}

inline CallId IdOf(ClientCall& call) { return CallId{ObjectPool<ClientCall>::IdOf(&call)}; }

inline ClientCall& CallOf(const Transfer& transfer) {
  return static_cast<ClientCall&>(transfer.call);
}

}  // namespace flit::internal
