// What an endpoint brings to each of its handshakes, as a client and as a server.
#pragma once

#include <memory>
#include <optional>

#include "flit/rpc/handshake/crypto.h"
#include "flit/rpc/handshake/secrets.h"
#include "flit/rpc/link/rails.h"
#include "flit/rpc/options.h"

namespace flit::internal {

struct HandshakeSetup {
  HandshakeSetup(const EndpointOptions& options, Rails& rails, Environment& environment,
                 std::optional<uint8_t> thread);

  Secrets secrets;
  const std::unique_ptr<Crypto> crypto;  // Null without keys.
  // This end's features and limits. A session gets what both ends have, and the smaller of each.
  const wire::Parameters own;
  // Set if this endpoint shares its port with a server's other threads.
  const std::optional<uint8_t> thread_on_shared_port;
};

}  // namespace flit::internal
