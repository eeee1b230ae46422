#include "flit/transport/udp/udp_socket.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "flit/transport/address.h"
#include "flit/transport/udp/socket_address.h"

namespace flit::internal {
namespace {

bool SetOption(const UniqueFd& fd, int level, int option, int value) {
  return setsockopt(fd.get(), level, option, &value, sizeof(value)) == 0;
}

int GetOption(const UniqueFd& fd, int level, int option) {
  int value = 0;
  socklen_t size = sizeof(value);
  return getsockopt(fd.get(), level, option, &value, &size) == 0 ? value : 0;
}

UniqueFd NewSocket(int family) {
  UniqueFd fd(socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (fd.valid() && family == AF_INET6) SetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  return fd;
}

// PROBE sets don't-fragment and ignores what ICMP claims, since the protocol measures the path.
void ForbidFragments(const UniqueFd& fd, int family) {
  SetOption(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  if (family == AF_INET6) {
    SetOption(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
    SetOption(fd, IPPROTO_IPV6, IPV6_DONTFRAG, 1);
  }
}

// Without privileges, the kernel silently caps these at net.core.rmem_max and wmem_max.
void RaiseBuffers(const UniqueFd& fd, int bytes) {
  if (!SetOption(fd, SOL_SOCKET, SO_RCVBUFFORCE, bytes))
    SetOption(fd, SOL_SOCKET, SO_RCVBUF, bytes);
  if (!SetOption(fd, SOL_SOCKET, SO_SNDBUFFORCE, bytes))
    SetOption(fd, SOL_SOCKET, SO_SNDBUF, bytes);
}

absl::StatusOr<UdpSocket> Bind(const Route& local, const UdpFeatures& features,
                               bool shares_port = false) {
  const int family = FamilyOf(local);
  const auto failure = [&](int error) {
    return SystemError(error, "cannot bind " + FormatRoute(local));
  };
  if (family == AF_INET6 && !features.ipv6) return failure(EAFNOSUPPORT);
  UdpSocket socket = {.fd = NewSocket(family), .features = features};
  if (!socket.fd.valid()) return failure(errno);

  ForbidFragments(socket.fd, family);
  RaiseBuffers(socket.fd, features.socket_buffer_bytes);
  socket.receive_buffer_bytes = GetOption(socket.fd, SOL_SOCKET, SO_RCVBUF);
  // An old kernel would ignore the request in a send, and deliver a whole run as one datagram.
  socket.segmentation_offload =
      features.segmentation_offload && SetOption(socket.fd, SOL_UDP, UDP_SEGMENT, 0);
  socket.may_coalesce = features.receive_offload;

  if (shares_port) SetOption(socket.fd, SOL_SOCKET, SO_REUSEADDR, 1);

  socklen_t size = SockaddrSize(family);
  if (bind(socket.fd.get(), AsSockaddr(local), size) != 0 ||
      getsockname(socket.fd.get(), AsSockaddr(socket.local), &size) != 0) {
    return failure(errno);
  }
  socket.reaches_ipv6 = family == AF_INET6;
  socket.reaches_ipv4 = family == AF_INET || IsWildcard(local);
  return socket;
}

absl::StatusOr<UdpSocket> BindAnywhere(uint16_t port, const UdpFeatures& features) {
  absl::StatusOr<UdpSocket> both = Bind(WithPort(*ParseNumericHost("::")->ipv6, port), features);
  if (both.ok() || absl::IsAlreadyExists(both.status())) return both;
  return Bind(WithPort(*ParseNumericHost("0.0.0.0")->ipv4, port), features);
}

void AskForAddressCalled(UdpSocket& socket) {
  socket.tells_address_called = SetOption(socket.fd, IPPROTO_IP, IP_PKTINFO, 1);
  if (socket.reaches_ipv6) SetOption(socket.fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
}

absl::StatusOr<UdpSocket> BindAddress(std::string_view address, const UdpFeatures& features) {
  const absl::StatusOr<HostPort> parsed = address.empty() ? HostPort() : ParseHostPort(address);
  if (!parsed.ok()) return parsed.status();
  if (parsed->host.empty()) return BindAnywhere(parsed->port, features);

  const absl::StatusOr<HostAddresses> host = LookUpHost(parsed->host);
  if (!host.ok()) return host.status();
  return Bind(WithPort(host->ipv4 ? *host->ipv4 : *host->ipv6, parsed->port), features);
}

}  // namespace

absl::StatusOr<UdpSocket> OpenUdpSocket(std::string_view address, const UdpFeatures& features) {
  absl::StatusOr<UdpSocket> socket = BindAddress(address, features);
  if (socket.ok() && !address.empty() && IsWildcard(socket->local)) AskForAddressCalled(*socket);
  return socket;
}

absl::StatusOr<UdpSocket> OpenSibling(const UdpSocket& socket) {
  return Bind(WithPort(socket.local, 0), socket.features);
}

absl::Status Renew(UdpSocket& socket) {
  // The two share the port for a moment, so that it is never free for another program to take.
  SetOption(socket.fd, SOL_SOCKET, SO_REUSEADDR, 1);
  absl::StatusOr<UdpSocket> fresh = Bind(socket.local, socket.features, /*shares_port=*/true);
  SetOption(socket.fd, SOL_SOCKET, SO_REUSEADDR, 0);
  if (!fresh.ok()) return fresh.status();
  SetOption(fresh->fd, SOL_SOCKET, SO_REUSEADDR, 0);
  if (socket.tells_address_called) AskForAddressCalled(*fresh);
  if (dup3(fresh->fd.get(), socket.fd.get(), O_CLOEXEC) < 0) return SystemError(errno, "dup3");
  return absl::OkStatus();
}

void AskForMarks(const UdpSocket& socket) {
  SetOption(socket.fd, IPPROTO_IP, IP_RECVTOS, 1);
  if (socket.reaches_ipv6) SetOption(socket.fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
}

int UnsentBytes(const UdpSocket& socket) {
  int bytes = 0;
  return ioctl(socket.fd.get(), SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

std::optional<uint32_t> RouteDatagramLimit(const UdpSocket& socket, const Route& route) {
  // Only a connected socket tells its route's MTU. Connecting sends nothing.
  const int family = FamilyOf(socket.local);
  const UniqueFd probe = NewSocket(family);
  const Route source = WithPort(socket.local, 0);
  if (!probe.valid() || bind(probe.get(), AsSockaddr(source), SockaddrSize(family)) != 0 ||
      connect(probe.get(), AsSockaddr(route), SockaddrSize(family)) != 0) {
    return std::nullopt;
  }
  const int mtu = family == AF_INET ? GetOption(probe, IPPROTO_IP, IP_MTU)
                                    : GetOption(probe, IPPROTO_IPV6, IPV6_MTU);
  const int headers = (IsIpv4(route) ? 20 : 40) + static_cast<int>(sizeof(udphdr));
  if (mtu <= headers) return std::nullopt;
  return std::min<uint32_t>(mtu - headers, kMaxDatagram);
}

Duration AgeOfOldestDatagram(const UdpSocket& socket) {
  timespec stamp{};
  if (recv(socket.fd.get(), nullptr, 0, MSG_PEEK | MSG_DONTWAIT) < 0 ||
      ioctl(socket.fd.get(), SIOCGSTAMPNS, &stamp) != 0) {
    return {};
  }
  const Duration arrival = std::chrono::seconds(stamp.tv_sec) + Duration(stamp.tv_nsec);
  return std::max<Duration>(std::chrono::system_clock::now().time_since_epoch() - arrival, {});
}

}  // namespace flit::internal
