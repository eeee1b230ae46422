// An endpoint on `host`, in `place`, which the network polls.
#pragma once

#include <cstdlib>
#include <optional>

#include "flit/rpc/endpoint.h"
#include "flit/transport/sim/network.h"

namespace flit::testing {

inline void OpenOn(sim::Network& network, const sim::Host& host, EndpointOptions options,
                   std::optional<Endpoint>& place) {
  options.transport = host.transport();
  options.log = [](LogLevel, std::string_view) {};
  place = Endpoint::Create(options).value();
  if (!network.Drive(*place).ok()) std::abort();
}

}  // namespace flit::testing
