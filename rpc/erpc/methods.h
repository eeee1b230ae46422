// The Flit methods that carry eRPC's traffic. Peers depend on these ids and bodies.
#pragma once

#include <cstdint>

#include "flit/rpc/call.h"

namespace erpc::internal {

// On the management port. The request is one byte, an rpc id. The reply is "transport address",
// where an address of ":port" is on the host that was asked; or it is empty, for no such Rpc.
inline constexpr flit::MethodId kLookUpMethod = 0x6500'0000;

// The rest are on an Rpc's own endpoint. They include its id so that, after a restart, a different
// Rpc that has come by the same port runs none of them.
constexpr flit::MethodId RequestMethod(uint8_t rpc_id, uint8_t req_type) {
  return 0x6501'0000U | rpc_id << 8 | req_type;
}

constexpr uint8_t TypeOfRequest(flit::MethodId method) { return static_cast<uint8_t>(method); }

// The request is a SessionToken, and the reply is empty.
constexpr flit::MethodId OpenMethod(uint8_t rpc_id) { return 0x6502'0000U | rpc_id; }
constexpr flit::MethodId CloseMethod(uint8_t rpc_id) { return 0x6503'0000U | rpc_id; }

// A stream with no messages. When it ends, the server forgets the sessions of its client.
constexpr flit::MethodId PresenceMethod(uint8_t rpc_id) { return 0x6504'0000U | rpc_id; }

// Random, so that opening a session twice counts it once.
using SessionToken = uint64_t;

}  // namespace erpc::internal
