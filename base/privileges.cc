#include "flit/base/privileges.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <fstream>

namespace flit::internal {

bool HasCapability(int capability) {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets = {};
  return syscall(SYS_capget, &header, sets.data()) != 0 ||
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

std::optional<uint64_t> MemlockLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
    return std::nullopt;
  return limit.rlim_cur;
}

// The capability counts only in the first user namespace, which maps every id.
bool MayExceedMemlock() {
  uint64_t inside = 0, outside = 0, mapped = UINT32_MAX;
  std::ifstream("/proc/self/uid_map") >> inside >> outside >> mapped;
  return mapped == UINT32_MAX && HasCapability(CAP_IPC_LOCK);
}

}  // namespace flit::internal
