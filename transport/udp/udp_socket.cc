#include "flit/transport/udp/udp_socket.h"

#include <fcntl.h>
#include <linux/errqueue.h>
#include <linux/filter.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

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

// `sharing_option` lets it bind a port that is in use: SO_REUSEADDR, SO_REUSEPORT or none.
absl::StatusOr<UdpSocket> Bind(const Route& local, const UdpFeatures& features,
                               int sharing_option = 0) {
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

  if (sharing_option != 0) SetOption(socket.fd, SOL_SOCKET, sharing_option, 1);
  socket.is_shared = sharing_option == SO_REUSEPORT;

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

// PortSharing::MemberFor in classic BPF, which needs no privileges. Its result is the position of
// a socket among those on the port.
bool SteerByContents(const UdpSocket& socket, const PortSharing& sharing) {
  constexpr uint16_t kLoadByte = BPF_LD | BPF_B | BPF_ABS;
  std::array<sock_filter, 7> steps = {{
      {kLoadByte, 0, 0, sharing.kind_offset},
      {BPF_JMP | BPF_JGE | BPF_K, 2, 0, sharing.first_answer_kind},
      {kLoadByte, 0, 0, sharing.offset_in_requests},
      {BPF_JMP | BPF_JA, 0, 0, 1},
      {kLoadByte, 0, 0, sharing.offset_in_answers},
      {BPF_ALU | BPF_MOD | BPF_K, 0, 0, sharing.members},
      {BPF_RET | BPF_A, 0, 0, 0},
  }};
  const sock_fprog program = {steps.size(), steps.data()};
  return setsockopt(socket.fd.get(), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program,
                    sizeof(program)) == 0;
}

}  // namespace

absl::StatusOr<UdpSocket> OpenUdpSocket(std::string_view address, const UdpFeatures& features) {
  absl::StatusOr<UdpSocket> socket = BindAddress(address, features);
  if (socket.ok() && !address.empty() && IsWildcard(socket->local)) AskForAddressCalled(*socket);
  return socket;
}

absl::StatusOr<std::vector<UdpSocket>> OpenSharedUdpSockets(std::string_view address,
                                                            const UdpFeatures& features,
                                                            const PortSharing& sharing) {
  // The first binds as usual, so that it fails rather than join another server on the port.
  absl::StatusOr<UdpSocket> first = OpenUdpSocket(address, features);
  if (!first.ok()) return first.status();
  first->is_shared = SetOption(first->fd, SOL_SOCKET, SO_REUSEPORT, 1);
  std::vector<UdpSocket> sockets;
  sockets.push_back(*std::move(first));
  while (sockets.size() < sharing.members) {
    absl::StatusOr<UdpSocket> next = Bind(sockets[0].local, features, SO_REUSEPORT);
    if (!next.ok()) return next.status();
    if (sockets[0].tells_address_called) AskForAddressCalled(*next);
    sockets.push_back(*std::move(next));
  }
  if (!SteerByContents(sockets.back(), sharing))
    return SystemError(errno, "cannot share the port of " + FormatRoute(sockets[0].local));
  return sockets;
}

absl::StatusOr<UdpSocket> OpenSibling(const UdpSocket& socket) {
  absl::StatusOr<UdpSocket> sibling = Bind(WithPort(socket.local, 0), socket.features);
  if (sibling.ok()) AskForBounces(*sibling, socket.bounce_sink);
  return sibling;
}

absl::Status Renew(UdpSocket& socket) {
  // The two share the port for a moment, so that it is never free for another program to take.
  // On a shared port, the kernel moves the newest socket to the position of one that closes.
  SetOption(socket.fd, SOL_SOCKET, SO_REUSEADDR, socket.is_shared ? 0 : 1);
  absl::StatusOr<UdpSocket> fresh =
      Bind(socket.local, socket.features, socket.is_shared ? SO_REUSEPORT : SO_REUSEADDR);
  SetOption(socket.fd, SOL_SOCKET, SO_REUSEADDR, 0);
  if (!fresh.ok()) return fresh.status();
  SetOption(fresh->fd, SOL_SOCKET, SO_REUSEADDR, 0);
  if (socket.tells_address_called) AskForAddressCalled(*fresh);
  AskForBounces(*fresh, socket.bounce_sink);
  if (dup3(fresh->fd.get(), socket.fd.get(), O_CLOEXEC) < 0) return SystemError(errno, "dup3");
  return absl::OkStatus();
}

void AskForMarks(const UdpSocket& socket) {
  SetOption(socket.fd, IPPROTO_IP, IP_RECVTOS, 1);
  if (socket.reaches_ipv6) SetOption(socket.fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
}

void AskForBounces(UdpSocket& socket, BounceSink* sink) {
  if (sink == nullptr) return;
  socket.bounce_sink = sink;
  SetOption(socket.fd, IPPROTO_IP, IP_RECVERR, 1);
  if (socket.reaches_ipv6) SetOption(socket.fd, IPPROTO_IPV6, IPV6_RECVERR, 1);
}

bool TakeError(const UdpSocket& socket) {
  std::array<std::byte, Bounce::kMostBytes> start;
  alignas(cmsghdr) std::array<std::byte, 512> controls;
  iovec vector = {start.data(), start.size()};
  msghdr header = {.msg_iov = &vector,
                   .msg_iovlen = 1,
                   .msg_control = controls.data(),
                   .msg_controllen = controls.size()};
  const ssize_t size = recvmsg(socket.fd.get(), &header, MSG_ERRQUEUE | MSG_DONTWAIT);
  if (size < 0) return false;
  for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr;
       control = CMSG_NXTHDR(&header, control)) {
    if (!(control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_RECVERR) &&
        !(control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_RECVERR))
      continue;
    sock_extended_err error;
    std::memcpy(&error, CMSG_DATA(control), sizeof(error));
    // A packet that is too large says nothing of its peer.
    if (error.ee_origin != SO_EE_ORIGIN_LOCAL && error.ee_errno != EMSGSIZE)
      socket.bounce_sink->OnBounce({std::span(start).first(size), error.ee_errno == ECONNREFUSED});
  }
  return true;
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

Duration AgeOfOldestDatagram(UdpSocket& socket) {
  if (recv(socket.fd.get(), nullptr, 0, MSG_PEEK | MSG_DONTWAIT) < 0) {
    socket.may_have_errors |= errno != EAGAIN;
    return {};
  }
  timespec stamp{};
  if (ioctl(socket.fd.get(), SIOCGSTAMPNS, &stamp) != 0) return {};
  const Duration arrival = std::chrono::seconds(stamp.tv_sec) + Duration(stamp.tv_nsec);
  return std::max<Duration>(std::chrono::system_clock::now().time_since_epoch() - arrival, {});
}

}  // namespace flit::internal
