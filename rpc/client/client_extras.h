// What a client keeps of a call or stream that has bulks, metadata, a parent or interceptors.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "flit/rpc/call.h"
#include "flit/rpc/transfer/interception.h"
#include "flit/rpc/transfer/transfer.h"

namespace flit::internal {

class Sender;

// The memory that a call has exposed as bulks, and the server's orders to pull or push it.
struct Exposure {
  std::vector<BulkLayout> bulks;
  uint32_t floor = wire::kFirstOrderPart;  // The server has finished every order below it.
  // Keyed by part. A finished order stays until the floor passes it, so that a repeat is ignored.
  std::map<uint32_t, Transfer> orders;
};

inline absl::Status ParentWasCancelled() {
  return absl::CancelledError("the parent call was cancelled");
}

struct ClientExtras : Interception {
  // Adds the parent's trace to `metadata`, and runs the interceptors. `info` must have the method
  // and the deadline. Gives the reason if the call may not be sent.
  absl::Status Prepare(Metadata metadata, const Parent& parent,
                       std::span<const Interceptor> interceptors, ExceptionBarrier& barrier,
                       Environment& clock);

  // Call before another attempt.
  void ForgetReply(MsgBuf& reply) {
    if (spare_reply.capacity() != 0) reply = std::move(spare_reply);
    reply_has_context = false;
    info.reply_metadata = {};
  }

  // The request starts with this many bytes of context.
  uint32_t context_bytes = 0;
  // The context has only a trace, so the call may go without it to a server that cannot take one.
  bool is_only_trace = false;
  bool opens_stream = false;
  bool reply_has_context = false;
  // The application's reply buffer, if it may have room for the reply but not for its context too.
  MsgBuf spare_reply;
  std::unique_ptr<Exposure> exposure;
  Metadata* reply_metadata = nullptr;
  Sender* answered_by = nullptr;
  std::optional<std::stop_callback<std::function<void()>>> parent_watch;
};

}  // namespace flit::internal
