// Starts DPDK's environment abstraction layer (EAL), and registers threads with it.
#pragma once

#include <rte_branch_prediction.h>
#include <rte_lcore.h>

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace flit::internal {

// Starts DPDK's environment unless it is running. It is never cleaned up, since a pinned packet may
// be released at any time. One thread at a time.
absl::Status StartEal(const std::vector<std::string>& arguments);

// DPDK starts even if a device fails to. This is what it logged then, as one line.
std::string ToleratedEalErrors();

// Gives this thread an lcore id until it exits, if there is one left.
void RegisterThread();

// Mempools keep a cache for each lcore. Without one, every mbuf would go through a shared ring.
inline void EnsureMempoolCache() {
  if (unlikely(rte_lcore_id() == LCORE_ID_ANY)) RegisterThread();
}

// The error for any use of DPDK in a child of the process that started it.
absl::Status DpdkWasInherited();

}  // namespace flit::internal
