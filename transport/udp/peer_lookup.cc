#include "flit/transport/udp/peer_lookup.h"

#include "absl/strings/str_cat.h"

namespace flit::internal {

absl::StatusOr<std::optional<Route>> PeerLookup::Find(std::string_view address, Instant now) {
  const absl::StatusOr<HostPort> peer = ParsePeerAddress(address);
  if (!peer.ok()) return peer.status();
  if (const std::optional<HostAddresses> numeric = ParseNumericHost(peer->host)) {
    return RouteTo(*numeric, *peer);
  }
  const std::optional<NameAnswer> answer = names_.Find(peer->host, now);
  if (!answer) return std::optional<Route>();
  if (!answer->ok()) return answer->status();
  return RouteTo(FirstOfEachFamily(**answer), *peer);
}

absl::StatusOr<std::optional<Route>> PeerLookup::RouteTo(const HostAddresses& host,
                                                         const HostPort& peer) {
  // A wildcard means this machine. Its replies will come from a loopback address, so call that.
  if (IsWildcard(host.ipv4 ? *host.ipv4 : *host.ipv6)) {
    return RouteTo({ParseNumericHost("127.0.0.1")->ipv4, ParseNumericHost("::1")->ipv6}, peer);
  }
  const bool use_ipv4 = host.ipv4 && socket_.reaches_ipv4;
  if (!use_ipv4 && !(host.ipv6 && socket_.reaches_ipv6)) {
    return absl::InvalidArgumentError(absl::StrCat("cannot reach ", FormatHostPort(peer), " from ",
                                                   FormatRoute(socket_.local),
                                                   ": one is IPv4 and the other IPv6"));
  }
  const Route route = WithPort(use_ipv4 ? *host.ipv4 : *host.ipv6, peer.port);
  return std::optional(ForSocket(route, FamilyOf(socket_.local)));
}

}  // namespace flit::internal
