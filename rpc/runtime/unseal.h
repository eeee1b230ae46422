// The gate through which every packet enters an endpoint that has keys.
#pragma once

#include "flit/rpc/client/client.h"
#include "flit/rpc/server/session_table.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// Decrypts a session's packet in place and removes its tag. Returns false to drop the packet. Only
// the handshake's packets, and a kReset without wire::kSealed, pass unauthenticated.
bool Unseal(RxPacket& received, Rail& rail, DropStats& drops, SessionTable& server, Client& client);

}  // namespace flit::internal
