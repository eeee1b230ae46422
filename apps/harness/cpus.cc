#include "flit/apps/harness/cpus.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>

#include "flit/apps/support/errors.h"

namespace flit::apps {
namespace {

// The same for all hardware threads of one core.
std::string CoreName(int cpu) {
  const std::string number = std::to_string(cpu);
  std::ifstream file("/sys/devices/system/cpu/cpu" + number + "/topology/thread_siblings_list");
  std::string siblings;
  return std::getline(file, siblings) ? siblings : number;
}

}  // namespace

std::vector<int> AllowedCpus() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof(set), &set) != 0) return {std::max(sched_getcpu(), 0)};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

absl::StatusOr<std::vector<int>> AllowedCpusFrom(int first) {
  std::vector<int> cpus = AllowedCpus();
  const auto start = std::ranges::find(cpus, first);
  if (start == cpus.end()) {
    return UsageError("--cpu: this process may not use CPU " + std::to_string(first));
  }
  std::ranges::rotate(cpus, start);
  return cpus;
}

absl::Status RunOnCpus(std::span<const int> cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof(set), &set) != 0) return SystemError("cannot choose a CPU");
  return absl::OkStatus();
}

std::vector<int> PickCpus(size_t count) {
  std::vector<int> cpus = AllowedCpus();
  std::ranges::reverse(cpus);  // CPU 0 tends to take the interrupts.
  std::vector<int> picked;
  std::vector<int> siblings;
  std::set<std::string> cores;
  for (const int cpu : cpus)
    (cores.insert(CoreName(cpu)).second ? picked : siblings).push_back(cpu);
  picked.insert(picked.end(), siblings.begin(), siblings.end());
  picked.resize(std::min(count, picked.size()));
  return picked;
}

}  // namespace flit::apps
