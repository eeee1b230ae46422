#include "flit/rpc/server/reply_context.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

void FailInPlaceOfReply(ServerCall& call, absl::Status failure) {
  call.failure = std::move(failure);
  call.reply = {};
}

void RequireSendableMetadata(ServerCall& call) {
  Metadata& metadata = call.extras->info.reply_metadata;
  const absl::Status fault = metadata.Check();
  if (fault.ok()) return;
  metadata = {};
  if (call.failure.ok()) FailInPlaceOfReply(call, BadReplyMetadata(fault));
}

}  // namespace

void RefuseOversizeReply(ServerCall& call, size_t bytes, uint32_t limit) {
  FailInPlaceOfReply(call, absl::ResourceExhaustedError(absl::StrCat(
                               "the handler's reply of ", bytes,
                               " bytes is past the session's max_message_bytes of ", limit)));
}

absl::Status BadReplyMetadata(const absl::Status& fault) {
  return absl::InternalError(
      absl::StrCat("the server could not send its reply: ", fault.message()));
}

absl::StatusCode AddReplyContext(ServerContext& server, ServerCall& call, bool client_takes_context,
                                 uint32_t max_message) {
  Context context;
  if (call.extras != nullptr) {
    RequireSendableMetadata(call);
    const bool is_unwanted = call.cancelled.load(std::memory_order_relaxed);
    call.extras->End(
        is_unwanted ? absl::CancelledError("the client stopped waiting") : call.failure,
        server.barrier, server.clock);
    // The hooks may have added more.
    RequireSendableMetadata(call);
    context.metadata = std::move(call.extras->info.reply_metadata);
    call.extras.reset();
  }
  if (!client_takes_context || (context.metadata.empty() && !HasPayloads(call.failure)))
    return call.failure.code();
  context.status = call.failure;
  context.flags = call.is_refused ? wire::kDidNotRun : 0;
  const std::string front = context.Encode();
  if (const size_t bytes = front.size() + call.reply.size(); bytes > max_message) {
    if (call.failure.ok()) RefuseOversizeReply(call, bytes, max_message);
    return call.failure.code();
  }
  call.reply = WithFront(front, call.reply, server.pool);
  call.reply_has_context = true;
  return std::exchange(call.failure, absl::OkStatus()).code();
}

}  // namespace flit::internal
