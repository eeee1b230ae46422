// Turns "host:port" into the addresses that a socket can send to.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/transport/address.h"
#include "flit/transport/names/name_cache.h"
#include "flit/transport/udp/socket_address.h"
#include "flit/transport/udp/udp_socket.h"

namespace flit::internal {

class PeerLookup {
 public:
  explicit PeerLookup(const UdpSocket& socket) : socket_(socket) {}

  // As Transport::Resolve(), but with every address, IPv4 first. Empty while there is no answer.
  absl::StatusOr<std::vector<Route>> Find(std::string_view address, Instant now);

 private:
  absl::StatusOr<std::vector<Route>> RoutesTo(std::vector<Route> hosts, const HostPort& peer);

  const UdpSocket& socket_;
  NameCache names_;
};

}  // namespace flit::internal
