// Implements eRPC's helpers for pinning threads to cores.
#include "util/numautils.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc {

std::vector<size_t> get_lcores_for_numa_node(size_t numa_node) {
  const auto has = [](const std::string& name) {
    std::error_code ignored;
    return std::filesystem::exists("/sys/devices/system/node/" + name, ignored);
  };
  const bool has_numa = has("node0");
  const auto count = static_cast<size_t>(sysconf(_SC_NPROCESSORS_CONF));
  std::vector<size_t> cpus;
  for (size_t cpu = 0; cpu < count; ++cpu) {
    if (has_numa ? has(absl::StrCat("node", numa_node, "/cpu", cpu)) : numa_node == 0) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

size_t num_lcores_per_numa_node() { return get_lcores_for_numa_node(0).size(); }

void bind_to_core(std::thread& thread, size_t numa_node, size_t numa_local_index) {
  const std::vector<size_t> cpus = get_lcores_for_numa_node(numa_node);
  if (numa_local_index >= cpus.size()) {
    return internal::Warn(absl::StrCat("a thread stays unpinned: NUMA node ", numa_node, " has ",
                                       cpus.size(), " CPUs, so none has index ", numa_local_index));
  }
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpus[numa_local_index], &set);
  if (const int error = pthread_setaffinity_np(thread.native_handle(), sizeof(set), &set)) {
    internal::Throw(absl::StrCat("cannot pin a thread to CPU ", cpus[numa_local_index], ": ",
                                 std::generic_category().message(error)));
  }
}

void clear_affinity_for_process() {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof(set), &set) != 0) {
    internal::Throw("cannot clear the CPU affinity: " + std::generic_category().message(errno));
  }
}

}  // namespace erpc
