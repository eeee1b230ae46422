#include "flit/rpc/server/request_context.h"

#include <utility>

#include "flit/rpc/server/reply_context.h"

namespace flit::internal {

bool OpenContext(ServerCall& call) {
  const size_t size = call.body.size();
  std::optional<Context> context = Context::Read(call.body);
  if (!context) return false;
  call.storage = call.storage.Slice(size - call.body.size());
  ServerExtras& extras = call.EnsureExtras();
  extras.info.metadata = std::move(context->metadata);
  extras.opens_stream = (context->flags & wire::kOpensStream) != 0;
  return true;
}

bool OpenManifest(ServerCall& call) {
  const size_t size = call.body.size();
  std::optional<std::vector<manifest::Entry>> entries = manifest::Read(call.body);
  if (!entries) return false;
  call.storage = call.storage.Slice(size - call.body.size());
  call.bulks = std::make_shared<CallBulks>(call, *std::move(entries));
  return true;
}

bool Intercept(ServerContext& server, const Method& method, const Peer& peer, ServerCall& call) {
  ServerExtras& extras = call.EnsureExtras();
  extras.info.method = call.method;
  extras.info.method_name = method.name;
  extras.info.is_stream = extras.opens_stream;
  extras.info.peer = &peer;
  extras.info.deadline = call.deadline;
  const absl::Status refusal =
      extras.Begin(server.options.interceptors.server, server.barrier, server.clock);
  if (refusal.ok()) return true;
  call.failure = Sendable(refusal);
  call.is_refused = true;
  return false;
}

}  // namespace flit::internal
