// flit-bench on AF_XDP, between two network namespaces that are joined by two veth pairs.

#include <csignal>

#include "absl/strings/str_split.h"
#include "flit/apps/harness/listening.h"
#include "flit/tests/apps/program_checks.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/transport/few_drivers.h"

namespace flit::testing {
namespace {

Process StartIn(const std::string& host, const std::string& arguments) {
  const Words words = absl::StrSplit(arguments, ' ');
  return StartProgram(Words{"ip", "netns", "exec", host, kBench} + words);
}

Process StartServer(const std::string& arguments) {
  Process server = StartIn("near", "server " + arguments);
  EXPECT_EQ(apps::AwaitListening(*server, kProgramPatience).status(), absl::OkStatus());
  return server;
}

apps::Report Call(const std::string& arguments) {
  return ReportOf(StartIn("far", arguments + " --verify --sleep --timeout 60s --json"));
}

class Xdp : public ::testing::Test {
 protected:
  // With its checksum offload on, a veth passes on the kernel's frames without their checksums.
  static void SetUpTestSuite() {
    ASSERT_TRUE(HideOtherDrivers());
    ASSERT_TRUE(Shell(R"(
      ip netns add near; ip netns add far
      for n in 0 1; do
        ip link add near$n netns near type veth peer name far$n netns far
        ip -n near address add 10.8$n.0.1/24 dev near$n; ip -n near link set near$n up
        ip -n far address add 10.8$n.0.2/24 dev far$n; ip -n far link set far$n up
        ip netns exec far ethtool --offload far$n tx off >/dev/null
      done)"));
  }
};

TEST_F(Xdp, SharesItsInterfaceWithTheKernelAndLeavesNothingBehind) {
  const Process kernel = StartServer("--listen 10.80.0.1:7000");
  Fails(StartIn("near", "server --transport dpdk --dpdk-interface near0 --listen 10.80.0.1:7000"),
        1, "already in use");
  const Process server = StartServer("--transport dpdk --dpdk-interface near0");
  for (const std::string port : {"31850", "7000"})
    EXPECT_EQ(
        Call("bandwidth --size 100KB --count 5 --connect 10.80.0.1:" + port).Count("completed"),
        5U);
  Fails(StartIn("near", "server --transport dpdk --dpdk-interface near0"), 1,
        "XDP program already");

  server->Signal(SIGKILL);
  server->Wait(kProgramPatience).IgnoreError();
  const Process successor = StartServer("--listen 10.80.0.1:31850");
  EXPECT_EQ(Call("latency --count 5 --connect 10.80.0.1:31850").Count("completed"), 5U);
}

TEST_F(Xdp, HasRails) {
  const Process server =
      StartServer("--transport dpdk --dpdk-interface near0 --rail 10.81.0.1:31850@near1");
  const apps::Report report = Call(
      "bandwidth --size 1MB --count 10 --transport dpdk --dpdk-interface far0 --rail @far1 "
      "--connect 10.80.0.1:31850,10.81.0.1:31850");
  EXPECT_GT(report.Count("rail_bytes.0"), 0U);
  EXPECT_GT(report.Count("rail_bytes.1"), 0U);
}

TEST_F(Xdp, SaysWhyAnInterfaceWillNotDo) {
  Fails(StartIn("near", "server --transport dpdk --dpdk-interface absent"), 1, "no interface");
  Fails(StartIn("near", "server --transport dpdk --dpdk-interface lo"), 1, "not Ethernet");
  Fails(StartProgram({"ip", "netns", "exec", "near", kBench, "server", "--transport", "dpdk",
                      "--dpdk-address", "10.80.0.1/24", "--dpdk-eal",
                      "--no-pci --no-huge -m 64 --no-shconf --vdev=net_af_xdp0,iface=near0"}),
        1, "name the interface instead");
}

}  // namespace
}  // namespace flit::testing
