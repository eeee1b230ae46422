// Lets several endpoints, each on its own thread, share one port.
#pragma once

#include <string_view>

#include "flit/transport/transport.h"

namespace flit::internal {

// Opens a transport for each member. Each receives only its own datagrams: one that the device gave
// to another member, as in a coalesced run, is copied across.
absl::StatusOr<Transports> SharePort(TransportFactory& factory, std::string_view address,
                                     const PortSharing& sharing);

}  // namespace flit::internal
