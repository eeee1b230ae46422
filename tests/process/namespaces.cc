#include "flit/tests/process/namespaces.h"

#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace flit::testing {

bool Shell(const std::string& script) {
  return std::system(("set -e; PATH=$PATH:/usr/sbin:/sbin; " + script).c_str()) == 0;
}

bool EnterNamespace() {
  const uid_t user = getuid();
  const gid_t group = getgid();
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
  std::ofstream("/proc/self/uid_map") << "0 " << user << " 1";
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/gid_map") << "0 " << group << " 1";
  return Shell("ip link set lo up");
}

}  // namespace flit::testing
