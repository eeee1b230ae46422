#include "flit/transport/dpdk/kernel/interface.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <bit>
#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "flit/base/descriptor.h"
#include "flit/transport/dpdk/ipv4_network.h"

namespace flit::internal {
namespace {

std::string DefaultGatewayOf(const std::string& interface) {
  std::ifstream routes("/proc/thread-self/net/route");
  for (std::string line; std::getline(routes, line);) {
    std::string name;
    uint32_t destination = 1, gateway = 0, mask = 1, ignored = 0;
    std::istringstream(line) >> name >> std::hex >> destination >> gateway >> ignored >> ignored >>
        ignored >> ignored >> mask;
    if (name == interface && destination == 0 && mask == 0 && gateway != 0)
      return FormatIpv4(gateway);
  }
  return "";
}

}  // namespace

absl::StatusOr<KernelInterface> KernelInterface::Named(const std::string& name) {
  KernelInterface interface = {.name = name, .index = if_nametoindex(name.c_str())};
  if (interface.index == 0 || name.size() >= IFNAMSIZ)
    return absl::NotFoundError(
        absl::StrCat("there is no interface \"", name, "\"; list them with: ip link"));
  const UniqueFd control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request = {};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  const auto ask = [&](unsigned long what) { return ioctl(control.get(), what, &request) == 0; };
  const auto ipv4 = [&] {
    return reinterpret_cast<const sockaddr_in&>(request.ifr_addr).sin_addr.s_addr;
  };

  if (!ask(SIOCGIFMTU)) return SystemError(errno, "cannot query the interface " + name);
  interface.mtu = request.ifr_mtu;
  interface.is_up = ask(SIOCGIFFLAGS) && (request.ifr_flags & IFF_UP) != 0;
  interface.is_ethernet = ask(SIOCGIFHWADDR) && request.ifr_hwaddr.sa_family == ARPHRD_ETHER;
  if (ask(SIOCGIFADDR)) {
    const std::string host = FormatIpv4(ipv4());
    if (ask(SIOCGIFNETMASK)) interface.address = absl::StrCat(host, "/", std::popcount(ipv4()));
  }
  interface.gateway = DefaultGatewayOf(name);
  ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
  request.ifr_data = reinterpret_cast<char*>(&channels);
  ask(SIOCETHTOOL);
  interface.paired_queues = channels.combined_count;
  interface.receive_queues = channels.rx_count;
  return interface;
}

absl::StatusOr<KernelInterface> KernelInterface::AtIndex(unsigned index) {
  char name[IF_NAMESIZE] = "";
  if (if_indextoname(index, name) != nullptr) return Named(name);
  return absl::NotFoundError("the port's kernel interface is not in this network namespace");
}

}  // namespace flit::internal
