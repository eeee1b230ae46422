// The Transport of one endpoint on a DPDK port. Each has a UDP port number of its own.
#pragma once

#include <memory>

#include "flit/transport/dpdk/port.h"
#include "flit/transport/transport.h"

namespace flit::internal {

std::shared_ptr<TransportFactory> DpdkFactory(Port& port);

}  // namespace flit::internal
