#include "flit/rpc/client/client_context.h"

#include <algorithm>
#include <cstring>

#include "flit/rpc/client/not_run.h"

namespace flit::internal {

bool ClientContext::AddContext(ClientCall& call, CallOptions* given) {
  if (!TakesContext(call.method)) return true;
  CallOptions none;
  CallOptions& chosen = given != nullptr ? *given : none;
  const Lineage* parent = chosen.parent.lineage();
  if (parent != nullptr && parent->deadline != kNever) {
    if (!chosen.timeout) call.timeout = kForever;
    call.deadline = std::min(call.deadline, std::max(parent->deadline, Instant{}));
  }
  ClientExtras& extras = call.EnsureExtras();
  extras.reply_metadata = chosen.reply_metadata;
  extras.info.method = call.method;
  if (has_interceptors)
    extras.info.deadline = std::min(call.deadline, After(clock.Now(), call.timeout));
  absl::Status refusal = extras.Prepare(std::move(chosen.metadata), chosen.parent,
                                        options.interceptors.client, barrier, clock);
  if (!refusal.ok()) {
    call.status = NotRun(std::move(refusal));
    failed.PushBack(call);
    return false;
  }
  if (parent != nullptr) {
    const CallId id = IdOf(call);
    extras.parent_watch.emplace(parent->cancelled, [this, id] { cancel_soon(id); });
  }
  const Metadata& metadata = extras.info.metadata;
  if (metadata.empty()) return true;
  extras.is_only_trace = std::ranges::all_of(metadata, IsTraceKey, &Metadata::Entry::key);
  AddToRequest(call, {.metadata = metadata});
  return true;
}

void ClientContext::AddToRequest(ClientCall& call, const Context& context) {
  const std::string encoded = context.Encode();
  call.request = WithFront(encoded, call.request, pool);
  call.EnsureExtras().context_bytes = encoded.size();
}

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
