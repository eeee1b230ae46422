#include "tests/transport/dpdk_pair.h"

#include <rte_ethdev.h>

#include <cstdlib>
#include <fstream>

#include "flit/base/die.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/transport/peer.h"
#include "flit/transport/dpdk/dpdk.h"
#include "flit/transport/registry.h"
#include "tests/transport/few_drivers.h"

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

DpdkPair Choose() {
  const char* const variable = std::getenv("FLIT_TEST_DRIVER");
  const std::string driver = variable != nullptr ? variable : "af_packet";
  if (driver == "af_packet") return AfPacket();
  if (driver == "tap") return Tap();
  if (driver == "virtio" || driver == "e1000") return Pci(driver);
  internal::Die("unknown FLIT_TEST_DRIVER " + driver);
}

bool StartPair(const DpdkPair& pair) {
  if (!pair.before_start())
    internal::Die("cannot create the link; af_packet needs user namespaces");
  for (const int port : {0, 1}) {
    const absl::Status status =
        RegisterDpdk({.eal_args = pair.eal_args,
                      .port = std::to_string(port),
                      .address = port == 0 ? "10.77.0.1/24" : "10.77.0.2/24",
                      .mtu = pair.mtu,
                      .queues = pair.queues,
                      .name = port == 0 ? "a" : "b"});
    if (!status.ok()) internal::Die(status.ToString());
  }
  return pair.after_start();
}

}  // namespace

const DpdkPair& ThePair() {
  static const DpdkPair* const pair = new DpdkPair(Choose());
  return *pair;
}

std::shared_ptr<internal::TransportFactory> PairEnd(const std::string& name) {
  static const bool started = StartPair(ThePair());
  if (!started) internal::Die("cannot bring the link up");
  return internal::FindTransport(name).value();
}

}  // namespace flit::testing
