#include "flit/transport/shm/rendezvous.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <fstream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/thread.h"
#include "flit/transport/address.h"
#include "flit/transport/udp/socket_address.h"

namespace flit::internal::shm {
namespace {

// Each peer also takes a mapping, of which a process may have 65,530 by default.
constexpr rlim_t kMostDescriptors = 16'384;

constexpr uid_t kUnmappedUser = 65'534;
constexpr int kMostSlowCloses = 16;
std::atomic<int> slow_closes = 0;

UniqueFd NewUnixSocket() {
  return UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// `use` is bind or connect.
template <typename Use>
bool WithName(const UniqueFd& socket, const NearOffer::Id& id, Use use) {
  const std::string name = absl::StrCat("flit-1-", absl::Hex(id[0], absl::kZeroPad16),
                                        absl::Hex(id[1], absl::kZeroPad16));
  sockaddr_un address = {.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, name.size());
  return use(socket.get(), reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + 1 + name.size()) == 0;
}

// A user namespace gives one id to all the users that it does not map, so that id proves nothing.
bool IsThisUser(uid_t user) {
  if (user != geteuid()) return false;
  if (user != kUnmappedUser) return true;
  uint64_t inside = 0, outside = 0, count = 0;
  std::ifstream("/proc/self/uid_map") >> inside >> outside >> count;
  return count == UINT32_MAX;
}

// Closing a socket also closes the files that were sent on it, which their sender can make slow:
// one may be a TCP socket that lingers. So if a stranger has sent anything, another thread closes.
void CloseOnStranger(UniqueFd socket) {
  shutdown(socket.get(), SHUT_RDWR);
  int unread = 0;
  if (ioctl(socket.get(), FIONREAD, &unread) == 0 && unread == 0) return;
  ++slow_closes;
  auto closer = StartThread("flit-close", [socket = std::move(socket)]() mutable {
    socket = UniqueFd();
    --slow_closes;
  });
  if (closer.ok()) return closer->detach();
  --slow_closes;
}

Connection Vet(UniqueFd socket) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      !IsThisUser(peer.uid)) {
    CloseOnStranger(std::move(socket));
    return {UniqueFd(), "the server belongs to another user"};
  }
  // A new descriptor is the lowest that is free. The last quarter is left to the application.
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (static_cast<rlim_t>(socket.get()) >= std::min(limit.rlim_cur / 4 * 3, kMostDescriptors))
    return {UniqueFd(), "this process is short of file descriptors"};
  return {std::move(socket)};
}

// A message of one Introduction and one file.
struct Envelope {
  explicit Envelope(Introduction& introduction) : vector{&introduction, sizeof(introduction)} {}

  iovec vector;
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control = {};
  // With no room for a second file, the kernel closes any further ones.
  msghdr header = {.msg_iov = &vector,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = CMSG_LEN(sizeof(int))};
};

}  // namespace

UniqueFd Listen(const NearOffer::Id& id) {
  UniqueFd socket = NewUnixSocket();
  const bool listens = WithName(socket, id, bind) && listen(socket.get(), SOMAXCONN) == 0;
  return listens ? std::move(socket) : UniqueFd();
}

Connection Connect(const NearOffer::Id& id) {
  UniqueFd socket = NewUnixSocket();
  if (WithName(socket, id, connect)) return Vet(std::move(socket));
  if (errno == ECONNREFUSED)
    return {UniqueFd(), "the server is on another host, or in another network namespace"};
  return {UniqueFd(), "the system refused a Unix socket to the server"};
}

std::optional<Connection> AcceptCaller(const UniqueFd& listener, bool& must_wait) {
  must_wait = slow_closes >= kMostSlowCloses;
  if (must_wait) return std::nullopt;
  UniqueFd socket(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket.valid()) return Vet(std::move(socket));
  must_wait = errno != EAGAIN;
  return std::nullopt;
}

bool IsOwnAddress(const std::string& address) {
  const absl::StatusOr<HostPort> parts = ParseHostPort(address);
  const std::optional<HostAddresses> host =
      parts.ok() ? ParseNumericHost(parts->host) : std::nullopt;
  if (!host) return false;
  const Route route = host->ipv4.value_or(host->ipv6.value_or(Route{}));
  const UniqueFd probe(socket(FamilyOf(route), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return bind(probe.get(), AsSockaddr(route), SockaddrSize(FamilyOf(route))) == 0 ||
         errno != EADDRNOTAVAIL;
}

bool SendIntroduction(const UniqueFd& socket, const Introduction& introduction,
                      const UniqueFd& file) {
  Introduction sent = introduction;
  Envelope envelope(sent);
  cmsghdr* const control = CMSG_FIRSTHDR(&envelope.header);
  control->cmsg_len = CMSG_LEN(sizeof(int));
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  const int descriptor = file.get();
  std::memcpy(CMSG_DATA(control), &descriptor, sizeof(descriptor));
  return sendmsg(socket.get(), &envelope.header, MSG_NOSIGNAL) == sizeof(introduction);
}

std::optional<UniqueFd> ReceiveIntroduction(const UniqueFd& socket, Introduction& introduction) {
  Envelope envelope(introduction);
  const ssize_t size = recvmsg(socket.get(), &envelope.header, MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  const cmsghdr* const control = size > 0 ? CMSG_FIRSTHDR(&envelope.header) : nullptr;
  int descriptor = -1;
  if (control != nullptr && control->cmsg_type == SCM_RIGHTS &&
      control->cmsg_len == CMSG_LEN(sizeof(int)))
    std::memcpy(&descriptor, CMSG_DATA(control), sizeof(descriptor));
  UniqueFd file(descriptor);
  return size == sizeof(introduction) ? std::move(file) : UniqueFd();
}

// If the socket is full, the peer has been woken already. If it is closed, epoll says so.
bool RingDoorbell(const UniqueFd& socket) {
  return send(socket.get(), "", 1, MSG_NOSIGNAL) == 1 || (errno != ENOBUFS && errno != ENOMEM);
}

bool AnswerDoorbell(const UniqueFd& socket) {
  std::array<char, 64> rings;
  const ssize_t size = recv(socket.get(), rings.data(), rings.size(), 0);
  return size > 0 || (size < 0 && errno == EAGAIN);
}

}  // namespace flit::internal::shm
