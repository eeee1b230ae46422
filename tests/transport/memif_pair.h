// Gives tests two DPDK ports that need no NIC.
#pragma once

#include "absl/status/status.h"

namespace flit::testing {

// Registers two DPDK ports of this process, joined by shared memory: the transports "memif-a"
// (10.77.0.1) and "memif-b" (10.77.0.2). Each has two queues and an MTU of 9000. Needs neither
// hugepages nor privileges. Later calls return the first one's result. The link comes up shortly
// after.
absl::Status RegisterMemifPair();

}  // namespace flit::testing
