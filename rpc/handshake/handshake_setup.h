// What an endpoint brings to each of its handshakes, as a client and as a server.
#pragma once

#include <memory>

#include "flit/rpc/handshake/crypto.h"
#include "flit/rpc/handshake/secrets.h"
#include "flit/rpc/link/rails.h"
#include "flit/rpc/options.h"

namespace flit::internal {

struct HandshakeSetup {
  HandshakeSetup(const EndpointOptions& options, Rails& rails, Environment& environment);

  Secrets secrets;
  const std::unique_ptr<Crypto> crypto;  // Null without keys.
  // This end's features and limits. A session gets what both ends have, and the smaller of each.
  const wire::Parameters own;
};

}  // namespace flit::internal
