// Finds how much memory this process may use, from the machine, its cgroup and its rlimits.
#pragma once

#include <cstdint>
#include <string>

namespace flit::apps {

// How much memory this process may use, by each measure that Linux limits. UINT64_MAX is no limit.
struct MemoryAllowance {
  static MemoryAllowance OfThisProcess();

  // The tightest of the limits.
  uint64_t bytes() const;
  // How much more the process could take now, before it meets any of them. It reads a file in
  // /proc.
  uint64_t Remaining() const;

  uint64_t resident = UINT64_MAX;       // The machine's memory, or its cgroup's limit if lower.
  uint64_t address_space = UINT64_MAX;  // RLIMIT_AS.
  uint64_t data = UINT64_MAX;           // RLIMIT_DATA.
};

// The lowest memory limit of a process's cgroup and of its ancestors, in version 1 or 2.
// `process_directory` is such as /proc/self.
uint64_t CgroupMemoryLimit(const std::string& process_directory);

}  // namespace flit::apps
