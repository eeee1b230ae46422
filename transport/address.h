// Parses and formats "host:port" addresses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace flit::internal {

struct HostPort {
  std::string host;  // A name or a numeric address, without brackets. May be empty.
  uint16_t port = 0;

  friend bool operator==(const HostPort&, const HostPort&) = default;
};

// Splits "host:port", "[IPv6]:port" or ":port". Anything else gives INVALID_ARGUMENT.
absl::StatusOr<HostPort> ParseHostPort(std::string_view address);

// Likewise for an address to be called, which needs a host and a port other than 0.
absl::StatusOr<HostPort> ParsePeerAddress(std::string_view address);

// The addresses of a list such as "a:1, b:1", unchecked. There is always at least one.
std::vector<std::string> SplitAddresses(std::string_view addresses);

// The inverse of ParseHostPort().
std::string FormatHostPort(const HostPort& address);

}  // namespace flit::internal
