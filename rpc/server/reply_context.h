// The last steps of an answer that is more than a plain reply.
#pragma once

#include <cstddef>
#include <cstdint>

#include "flit/rpc/server/server_context.h"
#include "flit/rpc/transfer/context.h"

namespace flit::internal {

[[gnu::cold]] void RefuseOversizeReply(ServerCall& call, size_t bytes, uint32_t limit);

// What ends a call or stream whose reply metadata has failed its Check with `fault`.
absl::Status BadReplyMetadata(const absl::Status& fault);

// Tells the interceptors how the call has ended. Then, if there is metadata or the failure has
// payloads, makes the answer a reply that starts with a context. Returns the outcome's code.
absl::StatusCode AddReplyContext(ServerContext& server, ServerCall& call, bool client_takes_context,
                                 uint32_t max_message);

}  // namespace flit::internal
