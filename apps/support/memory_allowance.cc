#include "flit/apps/support/memory_allowance.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace flit::apps {
namespace {

bool Lists(const std::string& list, const std::string& word) {
  return ("," + list + ",").find("," + word + ",") != std::string::npos;
}

// A file that is missing, or says "max", sets no limit.
uint64_t LimitIn(const std::filesystem::path& file) {
  uint64_t limit = 0;
  return std::ifstream(file) >> limit ? limit : UINT64_MAX;
}

// A line is "ID:CONTROLLERS:PATH". That of version 2 has no controllers.
std::string CgroupPath(const std::string& process_directory, const std::string& controller) {
  std::ifstream lines(process_directory + "/cgroup");
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && Lists(fields[1], controller)) return fields[2];
  }
  return "";
}

uint64_t ProcessLimit(int resource) {
  rlimit limit = {};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

}  // namespace

uint64_t CgroupMemoryLimit(const std::string& process_directory) {
  uint64_t lowest = UINT64_MAX;
  std::ifstream mounts(process_directory + "/mountinfo");
  // A line is "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS".
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    std::string root, mount_point;
    if (words.size() < 10 || !absl::CUnescape(words[3], &root) ||
        !absl::CUnescape(words[4], &mount_point)) {
      continue;
    }
    const std::string& type = words[words.size() - 3];
    const bool first_version = type == "cgroup" && Lists(words.back(), "memory");
    if (!first_version && type != "cgroup2") continue;
    const std::filesystem::path own = CgroupPath(process_directory, first_version ? "memory" : "");
    const std::filesystem::path below = own.lexically_relative(root);
    if (below.empty() || *below.begin() == "..") continue;

    std::filesystem::path directory = mount_point;
    for (const std::filesystem::path& step : "." / below) {
      directory /= step;
      // Past memory.high the kernel all but stops a process that has nothing to give back.
      lowest = std::min({lowest, LimitIn(directory / "memory.limit_in_bytes"),
                         LimitIn(directory / "memory.max"), LimitIn(directory / "memory.high")});
    }
    // Version 1 also tells of ancestors that a container cannot see.
    std::ifstream statistics(directory / "memory.stat");
    std::string name;
    for (uint64_t value = 0; statistics >> name >> value;) {
      if (name == "hierarchical_memory_limit") lowest = std::min(lowest, value);
    }
  }
  return lowest;
}

MemoryAllowance MemoryAllowance::OfThisProcess() {
  const auto machine = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return {.resident = std::min(machine, CgroupMemoryLimit("/proc/self")),
          .address_space = ProcessLimit(RLIMIT_AS),
          .data = ProcessLimit(RLIMIT_DATA)};
}

uint64_t MemoryAllowance::bytes() const { return std::min({resident, address_space, data}); }

uint64_t MemoryAllowance::Remaining() const {
  uint64_t mapped = 0, present = 0, of_files = 0, unused = 0, writable = 0;
  std::ifstream("/proc/self/statm") >> mapped >> present >> of_files >> unused >> unused >>
      writable;
  const auto left = [](uint64_t limit, uint64_t pages) {
    return limit - std::min<uint64_t>(limit, pages * sysconf(_SC_PAGESIZE));
  };
  // Pages of files do not count, since the kernel can drop them.
  return std::min(
      {left(resident, present - of_files), left(address_space, mapped), left(data, writable)});
}

}  // namespace flit::apps
