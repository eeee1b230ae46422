#include "flit/rpc/client/client_context.h"

#include <cstring>

#include "flit/rpc/client/not_run.h"
#include "flit/rpc/transfer/context.h"

namespace flit::internal {

bool ClientContext::TakeReplyContext(ClientCall& call) {
  ClientExtras& extras = *call.extras;
  if (std::exchange(extras.reply_has_context, false)) {
    std::span<const std::byte> body = call.reply;
    std::optional<Context> context = Context::Read(body);
    if (!context) context = {.status = absl::InternalError("the reply's metadata is malformed")};
    extras.info.reply_metadata = std::move(context->metadata);
    if (!context->status.ok()) {
      const bool did_not_run = (context->flags & wire::kDidNotRun) != 0;
      call.status = did_not_run ? NotRun(context->status) : context->status;
      return false;
    }
    if (extras.spare_reply.capacity() >= std::max<size_t>(body.size(), 1))
      std::swap(call.reply, extras.spare_reply);
    call.reply.Resize(body.size(), kUninitialized);
    std::memmove(call.reply.data(), body.data(), body.size());
  }
  call.status = absl::OkStatus();
  Conclude(call);
  return true;
}

void ClientContext::Conclude(ClientCall& call) {
  ClientExtras& extras = *call.extras;
  extras.End(call.status, barrier, clock);
  if (extras.reply_metadata != nullptr)
    *extras.reply_metadata = std::move(extras.info.reply_metadata);
}

}  // namespace flit::internal
