#pragma once

#include "flit/rpc/client/client.h"
#include "flit/rpc/server/session_table.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// The gate in front of an endpoint that has keys. It decrypts a session's packet in place, and
// takes off its tag. Returns false for a packet that must go no further. Nothing unauthenticated
// passes but the handshake's packets, and a kReset without wire::kSealed.
bool Unseal(RxPacket& received, Rail& rail, DropStats& drops, SessionTable& server, Client& client);

}  // namespace flit::internal
