// The health check that every server answers.
#pragma once

#include "flit/rpc/runtime/shard.h"
#include "flit/rpc/server/server_context.h"

namespace flit::internal {

// `standing` must outlive the handlers of `server`.
void ServeHealth(ServerContext& server, const ServerStanding& standing, uint16_t thread);

}  // namespace flit::internal
