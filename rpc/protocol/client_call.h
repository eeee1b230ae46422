#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "flit/rpc/call.h"
#include "flit/rpc/protocol/intrusive_list.h"
#include "flit/rpc/protocol/memory_budget.h"
#include "flit/rpc/protocol/range_set.h"
#include "flit/rpc/protocol/reassembly.h"
#include "flit/rpc/protocol/wire.h"

namespace flit::internal {

class ClientCalls;
struct ClientCall;

// A request that goes in pieces.
struct Upload {
  RangeSet unsent;          // Never sent, or lost.
  uint32_t high_water = 0;  // Everything below has been sent at least once.
  bool permitted = false;   // To go past wire::kEagerBytes.
};

// A reply that is pulled in pieces.
struct Download : MemoryBudget::Reservation {
  ClientCall* call = nullptr;
  uint32_t total = 0;
  // Pulls in a row that the server acknowledged but sent nothing for, and when the first was.
  uint32_t empty_pulls = 0;
  Instant empty_since;
  RangeSet unasked;  // Never asked for, or lost.
  Reassembly reassembly;
};

// One call, from Session::Call until its callback has returned. It is in at most one list: its
// session's backlog, uploads or downloads, or the endpoint's failed calls.
struct ClientCall : ListNode {
  ClientCall(MethodId method_id, Message&& message, ReplyCallback&& callback)
      : request(std::move(message)), done(std::move(callback)), method(method_id) {}

  Message request;
  ReplyCallback done;
  MsgBuf reply;         // Until the reply comes, the application's buffer for it, if any.
  absl::Status status;  // Of a failed call.

  ClientCalls* owner = nullptr;  // Null once the outcome is settled.
  wire::CallRef ref;             // Zero while in the backlog.
  Duration timeout{};
  Instant deadline;
  MethodId method;
  bool stamped = false;  // The timeout has been folded into the deadline.
  // Every byte of the request has reached the transport, so the handler may run.
  bool wholly_sent = false;
  Upload* upload = nullptr;
  Download* download = nullptr;
};

}  // namespace flit::internal
