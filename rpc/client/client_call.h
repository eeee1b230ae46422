#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "flit/base/intrusive_list.h"
#include "flit/rpc/call.h"
#include "flit/rpc/transfer/transfer.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

class ClientCalls;

// One call, from Session::Call until its callback has returned. It is in at most one list: its
// session's backlog, or the endpoint's failed calls.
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
  Transfer* upload = nullptr;
  Download* download = nullptr;
  std::unique_ptr<Exposure> exposure;
};

}  // namespace flit::internal
