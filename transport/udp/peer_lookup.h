// Turns "host:port" into an address that a socket can send to.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/transport/address.h"
#include "flit/transport/names/name_cache.h"
#include "flit/transport/udp/socket_address.h"
#include "flit/transport/udp/udp_socket.h"

namespace flit::internal {

class PeerLookup {
 public:
  explicit PeerLookup(const UdpSocket& socket) : socket_(socket) {}

  // As Transport::Resolve().
  absl::StatusOr<std::optional<Route>> Find(std::string_view address, Instant now);

 private:
  absl::StatusOr<std::optional<Route>> RouteTo(const HostAddresses& host, const HostPort& peer);

  const UdpSocket& socket_;
  NameCache names_;
};

}  // namespace flit::internal
