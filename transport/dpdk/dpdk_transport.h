#pragma once

#include <memory>

#include "flit/transport/dpdk/port.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// Opens transports on UDP ports of `port`.
std::shared_ptr<TransportFactory> DpdkFactory(Port& port);

}  // namespace flit::internal
