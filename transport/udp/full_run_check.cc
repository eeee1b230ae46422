#include "flit/transport/udp/full_run_check.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/udp.h>

#include <cstring>
#include <vector>

#include "flit/transport/full_run.h"
#include "flit/transport/udp/socket_address.h"
#include "flit/transport/udp/udp_socket.h"

namespace flit::internal {
namespace {

constexpr Duration kBetweenLooks = std::chrono::seconds(2);
constexpr uint32_t kUsualGsoLimit = 65'536;
constexpr int kIpv4GsoLimitAttribute = 63;  // IFLA_GSO_IPV4_MAX_SIZE, which older headers lack.

// A socket with UDP_GRO receives a run in one piece, unless it was cut on the way.
bool LoopbackCutsFullRuns() {
  absl::StatusOr<UdpSocket> socket = OpenUdpSocket("127.0.0.1:0", {});
  if (!socket.ok()) return false;
  const int fd = socket->fd.get();
  const int on = 1;
  const int segment = SizeForFullRuns(1472);
  std::vector<std::byte> run(kSmallestFullRun);
  return setsockopt(fd, SOL_UDP, UDP_GRO, &on, sizeof(on)) == 0 &&
         setsockopt(fd, SOL_UDP, UDP_SEGMENT, &segment, sizeof(segment)) == 0 &&
         sendto(fd, run.data(), run.size(), 0, AsSockaddr(socket->local), sizeof(sockaddr_in)) >
             0 &&
         recv(fd, run.data(), run.size(), MSG_DONTWAIT) == segment;
}

bool MayTakeFullRuns(const nlmsghdr& device) {
  const auto* link = static_cast<const ifinfomsg*>(NLMSG_DATA(&device));
  if ((link->ifi_flags & IFF_UP) == 0) return false;
  // Without an Ethernet header, a full run is under the device's limit.
  if (link->ifi_type != ARPHRD_ETHER && link->ifi_type != ARPHRD_LOOPBACK) return true;
  auto left = static_cast<int>(IFLA_PAYLOAD(&device));
  for (const rtattr* at = IFLA_RTA(link); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
    if (at->rta_type != IFLA_GSO_MAX_SIZE && at->rta_type != kIpv4GsoLimitAttribute) continue;
    uint32_t limit = 0;
    std::memcpy(&limit, RTA_DATA(at), sizeof(limit));
    if (limit > kUsualGsoLimit) return true;
  }
  return false;
}

bool NoDeviceTakesFullRuns() {
  const UniqueFd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  const struct {
    nlmsghdr header;
    ifinfomsg link;
  } request = {{.nlmsg_len = sizeof(request),
                .nlmsg_type = RTM_GETLINK,
                .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
               {}};
  if (send(kernel.get(), &request, sizeof(request), 0) < 0) return false;
  std::vector<nlmsghdr> answer(32'768 / sizeof(nlmsghdr));
  while (true) {
    ssize_t left =
        recv(kernel.get(), answer.data(), answer.size() * sizeof(nlmsghdr), MSG_DONTWAIT);
    if (left <= 0) return false;
    for (const nlmsghdr* at = answer.data(); NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
      if (at->nlmsg_type != RTM_NEWLINK) return at->nlmsg_type == NLMSG_DONE;
      if (MayTakeFullRuns(*at)) return false;
    }
  }
}

}  // namespace

bool FullRunCheck::AreCutByHost(Instant now) {
  if (now >= next_look_) {
    next_look_ = now + kBetweenLooks;
    are_cut_ = NoDeviceTakesFullRuns() && LoopbackCutsFullRuns();
  }
  return are_cut_;
}

}  // namespace flit::internal
