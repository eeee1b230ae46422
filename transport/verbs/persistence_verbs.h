#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string>

#include "flit/transport/verbs/device.h"
#include "flit/transport/verbs/work.h"

// FLUSH and ATOMIC WRITE: all that depends on the version of rdma-core.
namespace flit::internal::verbs {

// Whether this build has them.
bool BuiltWithPersistenceVerbs();

// What stands in their way, to follow "the client" or "the server". Empty if nothing does.
std::string WhyNoPersistenceVerbs(const Device& device);

// The rest is only for where nothing does.

// The access flags that a region and its queue pair both need in order to be flushed.
unsigned FlushAccess();

// Null, with errno set, on failure.
ibv_qp* CreatePersistencePair(ibv_pd* domain, const ibv_qp_init_attr& basics);

// Posts a signaled kFlush or kAtomicWrite on such a pair. Gives zero or an errno value.
int PostPersistenceVerb(ibv_qp* pair, const Work& work, uint64_t id);

}  // namespace flit::internal::verbs
