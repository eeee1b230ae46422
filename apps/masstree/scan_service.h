// The handlers of scans: a call for one page, and a stream for all of them.
#pragma once

#include <cstdint>

#include "flit/apps/masstree/tree/tree.h"
#include "flit/rpc/endpoint.h"

namespace flit::masstree {

// With no `workers`, they run on the dispatch thread.
void ServeScans(Endpoint& endpoint, const Tree& tree, uint32_t workers);

}  // namespace flit::masstree
