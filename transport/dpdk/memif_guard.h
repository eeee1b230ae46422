// Keeps a port from crashing when its memif peer goes away.
#pragma once

#include "flit/transport/dpdk/port.h"

namespace flit::internal {

// The driver unmaps the shared rings on DPDK's control thread, without waiting for a burst that is
// reading them, and raises no event beforehand. It does, however, log every control message before
// acting on it. So the port is paused from that log call until the control thread is free again.
// This needs DPDK's log to be Flit's, which it is not if the application started the EAL.
void GuardAgainstMemifDisconnects(Port& port);

}  // namespace flit::internal
