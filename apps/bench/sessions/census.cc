#include "flit/apps/bench/sessions/census.h"

#include <fstream>
#include <string>

namespace flit::bench {

absl::StatusOr<uint64_t> ResidentBytes() {
  // This file walks the page tables, where statm reads counters that lag. Hugepages, in which a
  // DPDK pool may lie, are not part of Rss.
  std::ifstream file("/proc/self/smaps_rollup");
  uint64_t total = 0;
  for (std::string word; file >> word;) {
    if (word != "Rss:" && word != "Shared_Hugetlb:" && word != "Private_Hugetlb:") continue;
    if (uint64_t kibibytes = 0; file >> kibibytes) total += kibibytes * 1024;
  }
  if (total == 0) return absl::UnavailableError("cannot read /proc/self/smaps_rollup");
  return total;
}

}  // namespace flit::bench
