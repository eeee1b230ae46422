// The pairs of DPDK's own drivers. All but af_packet need a guest of tools/vm.

#include <rte_ethdev.h>

#include <cstdlib>
#include <fstream>

#include "flit/base/die.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/transport/dpdk_pair.h"
#include "flit/tests/transport/few_drivers.h"
#include "flit/tests/transport/peer.h"

namespace flit::testing {
namespace {

bool AwaitLink(uint16_t port, bool up) {
  return Eventually([&] {
    rte_eth_link link{};
    return rte_eth_link_get_nowait(port, &link) == 0 && (link.link_status != 0) == up;
  });
}

// Or the kernel would announce itself on each new link.
bool SilenceIpv6() {
  std::ofstream("/proc/sys/net/ipv6/conf/default/disable_ipv6") << 1;
  return true;
}

std::vector<std::string> Virtual(const std::string& first, const std::string& second) {
  return {"--no-pci", "--no-telemetry", "--no-huge", "-m384", "--no-shconf", first, second};
}

DpdkPair AfPacket() {
  return {
      .driver = "af_packet",
      .eal_args = Virtual("--vdev=net_af_packet0,iface=a0", "--vdev=net_af_packet1,iface=b0"),
      .zero_copy = true,
      .before_start =
          [] {
            return EnterNamespace() && SilenceIpv6() &&
                   Shell(
                       "ip link add a0 type veth peer name b0; ip link set a0 arp off up;"
                       "ip link set b0 arp off up");
          },
      // One end loses its interface, and the other its carrier.
      .set_link = [](bool up) { return Shell(up ? "ip link set a0 up" : "ip link set a0 down"); },
  };
}

DpdkPair AfXdp() {
  return {
      .driver = "af_xdp",
      .interfaces = {"a0", "b0"},
      .interrupts = true,
      .before_start =
          [] {
            return unshare(CLONE_NEWNET) == 0 && SilenceIpv6() &&
                   (std::getenv("FLIT_VM_GUEST") == nullptr || HideOtherDrivers()) &&
                   Shell(
                       "ip link add a0 type veth peer name b0; ip link set a0 up; ip link set b0 "
                       "up");
          },
      .set_link = [](bool up) { return Shell(up ? "ip link set a0 up" : "ip link set a0 down"); },
  };
}

DpdkPair Tap() {
  return {
      .driver = "tap",
      .eal_args = Virtual("--vdev=net_tap0,iface=a0", "--vdev=net_tap1,iface=b0"),
      .queues = 3,
      .zero_copy = true,
      .interrupts = true,
      .steers = true,
      .before_start = [] { return HideOtherDrivers() && SilenceIpv6() && Shell("modprobe tun"); },
      .after_start =
          [] {
            return Shell(
                "join() { ip link set $1 arp off;"
                "  tc filter add dev $1 parent ffff: matchall action mirred egress redirect dev "
                "$2; };"
                "join a0 b0; join b0 a0");
          },
      .set_link = [](bool up) { return Shell(up ? "ip link set a0 up" : "ip link set a0 down"); },
  };
}

DpdkPair Pci(const std::string& driver) {
  const bool virtio = driver == "virtio";
  return {
      .driver = driver,
      .eal_args = {"--no-telemetry", "--in-memory", "-a", "00:10.0", "-a", "00:11.0"},
      .mtu = virtio ? 9000U : 1500U,
      .zero_copy = virtio,
      .interrupts = virtio,
      .before_start = HideOtherDrivers,
      .after_start = [] { return AwaitLink(0, true) && AwaitLink(1, true); },
      .set_link = [](bool up) { return Shell(up ? "cable in" : "cable out") && AwaitLink(0, up); },
  };
}

}  // namespace

DpdkPair ChoosePair() {
  const char* const variable = std::getenv("FLIT_TEST_DRIVER");
  const std::string driver = variable != nullptr ? variable : "af_packet";
  if (driver == "af_packet") return AfPacket();
  if (driver == "af_xdp") return AfXdp();
  if (driver == "tap") return Tap();
  if (driver == "virtio" || driver == "e1000") return Pci(driver);
  internal::Die("unknown FLIT_TEST_DRIVER " + driver);
}

}  // namespace flit::testing
