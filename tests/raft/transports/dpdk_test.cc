// flit-raft on DPDK's af_packet driver. Each process has a veth of its own, on one bridge.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/raft/transports/failover.h"

namespace flit::testing {
namespace {

std::string AddressOf(int host) { return absl::StrCat("10.81.0.", host); }

// Gives the flags that put a process on the new link. The kernel has no address there, so only DPDK
// can answer.
std::vector<std::string> PlugIn(int host) {
  // af_packet fails if two processes have the same `pid ^ ifindex`, as near indexes often give.
  const int index = host << 12;
  EXPECT_TRUE(
      Shell(absl::Substitute("ip link add dpdk$0 index $1 type veth peer name port$0;"
                             "ip link set port$0 master bridge0 up; ip link set dpdk$0 arp off up",
                             host, index)));
  const std::string eal = absl::StrCat(
      "--no-pci --no-telemetry --no-huge -m128 --no-shconf --vdev=net_af_packet0,iface=dpdk", host);
  return {"--transport=dpdk", "--dpdk-eal=" + eal, "--dpdk-address=" + AddressOf(host) + "/24"};
}

TEST(RaftOnDpdk, ClusterOutlivesItsLeader) {
  if (!EnterNamespace()) GTEST_SKIP() << "cannot create a network namespace";
  ASSERT_TRUE(Shell("ip link add bridge0 type bridge; ip link set bridge0 up"));
  ClusterNetwork network = {.client_flags = PlugIn(9)};
  for (const int host : {1, 2, 3}) {
    network.nodes.push_back({.address = AddressOf(host) + ":31870", .flags = PlugIn(host)});
  }
  ASSERT_FALSE(HasFailure());
  ExpectClusterOutlivesItsLeader(network);
}

}  // namespace
}  // namespace flit::testing
