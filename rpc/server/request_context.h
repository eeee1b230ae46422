// The first steps of a call that is more than a plain request.
#pragma once

#include "flit/rpc/server/server_context.h"

namespace flit::internal {

// These take a prefix off the request's body. They return false if it is malformed.
bool OpenContext(ServerCall& call);
bool OpenManifest(ServerCall& call);

// Runs the interceptors. If one refuses, this sets the call's failure and returns false.
bool Intercept(ServerContext& server, const Method& method, const Peer& peer, ServerCall& call);

}  // namespace flit::internal
