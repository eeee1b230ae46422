// A UDP route is a sockaddr_in or a sockaddr_in6, so that the kernel reads and writes it in place.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flit/transport/transport.h"

namespace flit::internal {

inline sockaddr* AsSockaddr(Route& route) { return reinterpret_cast<sockaddr*>(&route); }
inline const sockaddr* AsSockaddr(const Route& route) {
  return reinterpret_cast<const sockaddr*>(&route);
}

int FamilyOf(const Route& route);
socklen_t SockaddrSize(int family);

// True also of an IPv4 address in the form that an IPv6 socket gives it.
bool IsIpv4(const Route& route);
bool IsWildcard(const Route& route);

uint16_t PortOf(const Route& route);
Route WithPort(Route route, uint16_t port);

// Behind its socket address, a route may say where to send from. In network order, that is:
//   0                       whichever address the kernel chooses
//   1 to kLastSpareSocket   the spare socket of that number
//   anything else           for an IPv4 peer, a local address; for an IPv6 one, a name for it
inline constexpr uint32_t kLastSpareSocket = 16;
inline in_addr_t SourceOf(const Route& route) {
  in_addr_t source = 0;
  std::memcpy(&source, &route.bytes[sizeof(sockaddr_in6)], sizeof(source));
  return source;
}
inline void SetSource(Route& route, in_addr_t source) {
  static_assert(sizeof(sockaddr_in6) + sizeof(source) == sizeof(Route));
  std::memcpy(&route.bytes[sizeof(sockaddr_in6)], &source, sizeof(source));
}

// Zero for the main socket.
inline uint32_t SpareSocketOf(const Route& route) {
  const uint32_t number = ntohl(SourceOf(route));
  return number <= kLastSpareSocket ? number : 0;
}

// Gives an IPv4 address the form that a socket of `family` needs.
Route ForSocket(const Route& route, int family);

// "host:port", with IPv4 in its own notation whatever its form.
std::string FormatRoute(const Route& route);

// A host's first address of each kind, with port 0.
struct HostAddresses {
  std::optional<Route> ipv4;
  std::optional<Route> ipv6;
};

HostAddresses FirstOfEachFamily(std::span<const Route> all);

// Returns nullopt if `host` is a name. Never blocks.
std::optional<HostAddresses> ParseNumericHost(const std::string& host);

// For binding, which happens before any poll. Blocks for as long as the system's resolver takes.
absl::StatusOr<HostAddresses> LookUpHost(const std::string& host);

}  // namespace flit::internal
