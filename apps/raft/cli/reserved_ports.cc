#include "flit/apps/raft/cli/reserved_ports.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/support/errors.h"

namespace flit::raft::cli {
namespace {

// The range is below Linux's ephemeral ports and the default ports of Flit's programs.
constexpr uint16_t kLowestPort = 20'000;
constexpr uint16_t kHighestPort = 29'999;
constexpr int kAttempts = 100;

template <typename Address>
internal::UniqueFd Bind(int family, const Address& address) {
  internal::UniqueFd bound(socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!bound.valid() ||
      bind(bound.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
    return internal::UniqueFd();
  return bound;
}

// Claims a port by binding an abstract Unix socket, which leaves no file and ends with its process.
internal::UniqueFd Claim(uint16_t port) {
  sockaddr_un name = {};
  name.sun_family = AF_UNIX;
  absl::StrCat("flit-port-", port).copy(name.sun_path + 1, sizeof(name.sun_path) - 1);
  return Bind(AF_UNIX, name);
}

bool IsFree(uint16_t port) {
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return Bind(AF_INET, address).valid();
}

}  // namespace

absl::StatusOr<ReservedPorts> ReservedPorts::Find(size_t count) {
  ReservedPorts ports;
  std::random_device random;
  for (int attempt = 0; ports.addresses.size() < count; ++attempt) {
    if (attempt == kAttempts) return apps::SystemError("cannot find a free port on loopback");
    const uint16_t port = std::uniform_int_distribution(kLowestPort, kHighestPort)(random);
    internal::UniqueFd claim = Claim(port);
    if (!claim.valid() || !IsFree(port)) continue;
    ports.addresses.push_back(absl::StrCat("127.0.0.1:", port));
    ports.claims.push_back(std::move(claim));
  }
  return ports;
}

}  // namespace flit::raft::cli
