#include "flit/apps/startup/memif.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/harness/cpus.h"
#include "flit/apps/support/errors.h"
#include "flit/base/descriptor.h"
#include "flit/transport/address.h"

namespace flit::apps {
namespace {

using internal::HostPort;

// In the abstract namespace, where a name goes with its process and leaves no file behind.
std::string SocketName(uint16_t port, const char* purpose) {
  return absl::StrCat("flit-memif-", port, "-", purpose);
}

// The driver only logs why it could not bind or connect, so a socket of our own marks the port.
// `action` is bind or connect.
internal::UniqueFd ReachClaim(uint16_t port, int (*action)(int, const sockaddr*, socklen_t)) {
  const std::string name = SocketName(port, "claim");
  sockaddr_un address = {.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, name.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  internal::UniqueFd claim(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (action(claim.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0)
    return internal::UniqueFd();
  return claim;
}

absl::StatusOr<uint16_t> ClaimPort(uint16_t wanted) {
  constexpr int kFirstFreePort = 40'000;
  constexpr int kFreePorts = 20'000;
  static std::vector<internal::UniqueFd> claims;
  for (int i = 0; i < (wanted == 0 ? kFreePorts : 1); ++i) {
    const auto port =
        wanted != 0 ? wanted : static_cast<uint16_t>(kFirstFreePort + (getpid() + i) % kFreePorts);
    if (internal::UniqueFd claim = ReachClaim(port, bind); claim.valid()) {
      claims.push_back(std::move(claim));
      return port;
    }
    if (errno != EADDRINUSE) return SystemError("cannot make a socket for memif");
  }
  return absl::AlreadyExistsError(
      absl::StrCat("port ", wanted, " is already in use by another memif server"));
}

absl::StatusOr<HostPort> ParseServerAddress(const std::string& text) {
  absl::StatusOr<HostPort> address = internal::ParseHostPort(text);
  if (!address.ok()) return address;
  std::string& host = address->host;
  if (host.empty() || host == "localhost" || host == "0.0.0.0") host = "127.0.0.1";
  if (in_addr ignored; inet_pton(AF_INET, host.c_str(), &ignored) != 1) {
    return UsageError(absl::StrCat("memif needs a numeric IPv4 address, not '", host, "'"));
  }
  return address;
}

std::string NeighbourOf(const std::string& host) {
  return host.substr(0, host.rfind('.')) + (host.ends_with(".1") ? ".2" : ".1");
}

std::string Device(bool server, uint16_t port, int index, uint32_t mtu) {
  // Room for the link header, in an odd number of cache lines: were the buffers a power of two
  // apart, all small packets would compete for the same few cache sets.
  const uint32_t buffer_bytes = (mtu + 255) / 128 * 128 + 64;
  return absl::StrCat("--vdev=net_memif", index, ",role=", server ? "server" : "client",
                      ",socket=", SocketName(port, index == 0 ? "rpc" : "spare"),
                      ",bsize=", buffer_bytes, ",mac=02:00:00:00:0", index, server ? ":01" : ":02");
}

MemifEnd Describe(bool server, const HostPort& address, const MemifOptions& options) {
  DpdkOptions dpdk = {
      .eal_args = {"--no-pci", "--no-telemetry", "--no-huge", "-m", "512", "--no-shconf",
                   absl::StrCat("--lcores=0@", AllowedCpus().front()),
                   Device(server, address.port, 0, options.mtu)},
      .port = "net_memif0",
      .address = (server ? address.host : NeighbourOf(address.host)) + "/24",
      .mtu = options.mtu};
  if (options.spare_device) dpdk.eal_args.push_back(Device(server, address.port, 1, options.mtu));
  return {dpdk, internal::FormatHostPort(address)};
}

}  // namespace

absl::StatusOr<MemifEnd> MemifServer(const MemifOptions& options) {
  const absl::StatusOr<HostPort> address = ParseServerAddress(options.address);
  if (!address.ok()) return address.status();
  const absl::StatusOr<uint16_t> port = ClaimPort(address->port);
  if (!port.ok()) return port.status();
  return Describe(/*server=*/true, {address->host, *port}, options);
}

absl::StatusOr<MemifEnd> MemifClient(const MemifOptions& options) {
  const absl::StatusOr<HostPort> address = ParseServerAddress(options.address);
  if (!address.ok()) return address.status();
  if (!ReachClaim(address->port, connect).valid()) {
    return absl::UnavailableError(absl::StrCat("no memif server on this host has port ",
                                               address->port,
                                               "; start one, or name a NIC with --dpdk-eal"));
  }
  return Describe(/*server=*/false, *address, options);
}

}  // namespace flit::apps
