#include "flit/transport/udp/peer_lookup.h"

#include "absl/strings/str_cat.h"

namespace flit::internal {

absl::StatusOr<std::vector<Route>> PeerLookup::Find(std::string_view address, Instant now) {
  const absl::StatusOr<HostPort> peer = ParsePeerAddress(address);
  if (!peer.ok()) return peer.status();
  if (const std::optional<HostAddresses> numeric = ParseNumericHost(peer->host))
    return RoutesTo({numeric->ipv4 ? *numeric->ipv4 : *numeric->ipv6}, *peer);
  const std::optional<NameAnswer> answer = names_.Find(peer->host, now);
  if (!answer) return std::vector<Route>();
  if (!answer->ok()) return answer->status();
  return RoutesTo(**answer, *peer);
}

absl::StatusOr<std::vector<Route>> PeerLookup::RoutesTo(std::vector<Route> hosts,
                                                        const HostPort& peer) {
  // A wildcard means this machine. Its replies will come from a loopback address, so call that.
  if (IsWildcard(hosts.front()))
    hosts = {*ParseNumericHost("127.0.0.1")->ipv4, *ParseNumericHost("::1")->ipv6};
  std::vector<Route> routes;
  for (const bool ipv4 : {true, false}) {
    for (const Route& host : hosts) {
      if (IsIpv4(host) == ipv4 && (ipv4 ? socket_.reaches_ipv4 : socket_.reaches_ipv6))
        routes.push_back(ForSocket(WithPort(host, peer.port), FamilyOf(socket_.local)));
    }
  }
  if (!routes.empty()) return routes;
  return absl::InvalidArgumentError(absl::StrCat("cannot reach ", FormatHostPort(peer), " from ",
                                                 FormatRoute(socket_.local),
                                                 ": one is IPv4 and the other IPv6"));
}

}  // namespace flit::internal
