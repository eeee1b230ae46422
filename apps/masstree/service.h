// The handlers of the Masstree service.
#pragma once

#include "flit/apps/masstree/memory_limit.h"
#include "flit/apps/masstree/tree/tree.h"
#include "flit/apps/masstree/wire.h"
#include "flit/rpc/endpoint.h"

namespace flit::masstree {

// Serves `tree` on one dispatch thread; call it on each. Point operations run there, and scans on
// workers unless `shape` has none. The endpoint must stay in place, and the tree and the limit
// outlive it. With no `limit`, the tree grows until the process is out of memory.
void Serve(Endpoint& endpoint, Tree& tree, const ServerShape& shape, MemoryLimit* limit = nullptr);

}  // namespace flit::masstree
