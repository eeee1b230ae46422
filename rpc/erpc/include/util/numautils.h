// Lists the CPUs of NUMA nodes, and pins threads to them.
#pragma once

#include <stddef.h>

#include <thread>
#include <vector>

namespace erpc {

// The node's CPUs in order; none if there is no such node. A kernel without NUMA has only node 0.
std::vector<size_t> get_lcores_for_numa_node(size_t numa_node);
size_t num_lcores_per_numa_node();

// Pins `thread` to get_lcores_for_numa_node(numa_node)[numa_local_index]. If the node has too few
// CPUs, warns and leaves it unpinned. Throws std::runtime_error if the kernel refuses.
void bind_to_core(std::thread& thread, size_t numa_node, size_t numa_local_index);

// Lets the calling thread, and those that it starts later, run on every CPU.
void clear_affinity_for_process();

}  // namespace erpc
