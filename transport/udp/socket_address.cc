#include "flit/transport/udp/socket_address.h"

#include <netdb.h>

#include <cstring>

#include "flit/transport/address.h"
#include "flit/transport/names/name_query.h"

namespace flit::internal {
namespace {

// Where an IPv4 address lies within its IPv6 form, ::ffff:a.b.c.d.
constexpr size_t kMappedOffset = 12;

template <typename Sockaddr>
Sockaddr Unpack(const Route& route) {
  Sockaddr address;
  std::memcpy(&address, route.bytes.data(), sizeof(address));
  return address;
}

// Undoes ForSocket().
Route Unmapped(const Route& route) {
  if (FamilyOf(route) != AF_INET6) return route;
  const auto ipv6 = Unpack<sockaddr_in6>(route);
  if (!IN6_IS_ADDR_V4MAPPED(&ipv6.sin6_addr)) return route;
  sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = ipv6.sin6_port};
  std::memcpy(&ipv4.sin_addr, &ipv6.sin6_addr.s6_addr[kMappedOffset], sizeof(ipv4.sin_addr));
  return PackRoute(ipv4);
}

// Returns getaddrinfo()'s result.
int GetAddresses(const std::string& host, int flags, HostAddresses& addresses) {
  const addrinfo hints = {.ai_flags = flags, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_DGRAM};
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &list); error != 0) return error;
  std::vector<Route> all;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    std::memcpy(all.emplace_back().bytes.data(), entry->ai_addr, SockaddrSize(entry->ai_family));
  }
  freeaddrinfo(list);
  addresses = FirstOfEachFamily(all);
  return 0;
}

}  // namespace

int FamilyOf(const Route& route) { return Unpack<sockaddr_in>(route).sin_family; }

socklen_t SockaddrSize(int family) {
  return family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

bool IsIpv4(const Route& route) { return FamilyOf(Unmapped(route)) == AF_INET; }

bool IsWildcard(const Route& route) {
  if (IsIpv4(route)) return Unpack<sockaddr_in>(Unmapped(route)).sin_addr.s_addr == INADDR_ANY;
  const auto ipv6 = Unpack<sockaddr_in6>(route);
  return IN6_IS_ADDR_UNSPECIFIED(&ipv6.sin6_addr);
}

uint16_t PortOf(const Route& route) { return ntohs(Unpack<sockaddr_in>(route).sin_port); }

Route WithPort(Route route, uint16_t port) {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  const uint16_t big_endian = htons(port);
  std::memcpy(&route.bytes[offsetof(sockaddr_in, sin_port)], &big_endian, sizeof(big_endian));
  return route;
}

Route ForSocket(const Route& route, int family) {
  if (family != AF_INET6) return Unmapped(route);
  if (FamilyOf(route) != AF_INET) return route;
  const auto ipv4 = Unpack<sockaddr_in>(route);
  sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = ipv4.sin_port};
  std::memset(&ipv6.sin6_addr.s6_addr[kMappedOffset - 2], 0xff, 2);
  std::memcpy(&ipv6.sin6_addr.s6_addr[kMappedOffset], &ipv4.sin_addr, sizeof(ipv4.sin_addr));
  return PackRoute(ipv6);
}

std::string FormatRoute(const Route& route) {
  const Route plain = Unmapped(route);
  char host[NI_MAXHOST] = "?";
  getnameinfo(AsSockaddr(plain), SockaddrSize(FamilyOf(plain)), host, sizeof(host), nullptr, 0,
              NI_NUMERICHOST);
  return FormatHostPort({host, PortOf(plain)});
}

HostAddresses FirstOfEachFamily(std::span<const Route> all) {
  HostAddresses addresses;
  for (const Route& route : all) {
    std::optional<Route>& first = IsIpv4(route) ? addresses.ipv4 : addresses.ipv6;
    if (!first) first = Unmapped(route);
  }
  return addresses;
}

std::optional<HostAddresses> ParseNumericHost(const std::string& host) {
  HostAddresses addresses;
  if (GetAddresses(host, AI_NUMERICHOST, addresses) != 0) return std::nullopt;
  return addresses;
}

absl::StatusOr<HostAddresses> LookUpHost(const std::string& host) {
  HostAddresses addresses;
  const int error = GetAddresses(host, 0, addresses);
  if (error != 0) return CannotResolve(host, error);
  return addresses;
}

}  // namespace flit::internal
