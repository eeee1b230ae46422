// The persistence verbs, FLUSH and ATOMIC WRITE. Only this unit depends on rdma-core's version.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string>

#include "flit/transport/verbs/connection/work.h"
#include "flit/transport/verbs/device/device.h"

namespace flit::internal::verbs {

// Whether this build has them.
bool BuiltWithPersistenceVerbs();

// Why they cannot be used, as a phrase to follow "the client" or "the server". Empty if they can.
std::string WhyNoPersistenceVerbs(const Device& device);

// Use the rest only where WhyNoPersistenceVerbs() is empty.

// The access flags that a region and its queue pair both need in order to be flushed.
unsigned FlushAccess();

// Null, with errno set, on failure.
ibv_qp* CreatePersistencePair(ibv_pd* domain, const ibv_qp_init_attr& basics);

// Posts a signaled kFlush or kAtomicWrite on such a pair. Gives zero or an errno value.
int PostPersistenceVerb(ibv_qp* pair, const Work& work, uint64_t id);

}  // namespace flit::internal::verbs
