#include "flit/rpc/client/small_calls.h"

namespace flit::internal {

bool ClientCalls::PackCallsInBurst(ClientLink& link, uint32_t most_in_flight, Instant now) {
  const uint32_t packed = PackCalls(link, most_in_flight, link.reply_grant(), now);
  if (packed != 0) link.KeepPacketOpen(packed);
  return packed != 0;
}

}  // namespace flit::internal
