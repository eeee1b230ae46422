// A host with hugepages, and a cgroup that may use few of them, as a container's often is.
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

constexpr size_t kHugePage = 2 << 20;

bool WriteTo(const std::string& path, const std::string& text) {
  return static_cast<bool>(std::ofstream(path) << text << std::flush);
}

size_t NumberIn(const std::string& path) {
  size_t number = SIZE_MAX;
  std::ifstream(path) >> number;
  return number;
}

TEST(HugepageLimit, BuffersUseWhatTheCgroupAllowsAndThenOrdinaryPages) {
  const std::string root = "/run/cgroups", group = root + "/limited";
  ASSERT_TRUE(WriteTo("/proc/sys/vm/nr_hugepages", "32"));
  ASSERT_EQ(mkdir(root.c_str(), 0700), 0);
  ASSERT_EQ(mount("none", root.c_str(), "cgroup2", 0, nullptr), 0);
  ASSERT_TRUE(WriteTo(root + "/cgroup.subtree_control", "+hugetlb"));
  ASSERT_EQ(mkdir(group.c_str(), 0700), 0);
  ASSERT_TRUE(WriteTo(group + "/cgroup.procs", std::to_string(getpid())));

  // Each buffer needs four pages.
  for (const size_t allowed : {0, 3, 4}) {
    ASSERT_TRUE(WriteTo(group + "/hugetlb.2MB.max", std::to_string(allowed * kHugePage)));
    Endpoint endpoint = Must(Endpoint::Create());
    const MsgBuf buffer = Pattern(endpoint, 4 * kHugePage, allowed);
    EXPECT_TRUE(HasPattern(buffer, allowed));
    EXPECT_EQ(NumberIn(group + "/hugetlb.2MB.current"), allowed == 4 ? 4 * kHugePage : 0);
  }
}

}  // namespace
}  // namespace flit::testing
