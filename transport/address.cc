#include "flit/transport/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace flit::internal {
namespace {

constexpr size_t kMaxHostName = 253;

absl::Status BadAddress(std::string_view address, const char* reason) {
  return absl::InvalidArgumentError(
      absl::StrCat("bad address \"", absl::CHexEscape(std::string(address)), "\": ", reason));
}

bool IsName(std::string_view text) {
  return text.size() <= kMaxHostName && std::ranges::all_of(text, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_';
         });
}

bool Parses(int family, std::string_view host) {
  in6_addr parsed;
  return host.find('\0') == std::string_view::npos &&
         inet_pton(family, std::string(host).c_str(), &parsed) == 1;
}

// A link-local address ends in "%interface".
bool IsIpv6(std::string_view host) {
  const size_t percent = host.find('%');
  return Parses(AF_INET6, host.substr(0, percent)) &&
         (percent == std::string_view::npos || IsName(host.substr(percent + 1)));
}

}  // namespace

absl::StatusOr<HostPort> ParseHostPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.ends_with(']')) {
    return BadAddress(address, "expected HOST:PORT");
  }

  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    if (!IsIpv6(host)) return BadAddress(address, "the brackets must hold an IPv6 address");
  } else if (host.find(':') != std::string_view::npos) {
    return BadAddress(address, "expected HOST:PORT, with an IPv6 host in brackets as in [::1]:80");
  } else if (!IsName(host)) {
    return BadAddress(address, "the host is neither a name nor an IP address");
  } else if (!host.empty() && host.find_first_not_of("0123456789.") == std::string_view::npos &&
             !Parses(AF_INET, host)) {
    return BadAddress(address, "the host is not a valid IPv4 address");
  }

  const std::string_view digits = address.substr(colon + 1);
  const char* const end = digits.data() + digits.size();
  uint16_t port = 0;
  if (auto [rest, error] = std::from_chars(digits.data(), end, port);
      error != std::errc() || rest != end) {
    return BadAddress(address, "the port must be a number from 0 to 65535");
  }
  return HostPort{std::string(host), port};
}

absl::StatusOr<HostPort> ParsePeerAddress(std::string_view address) {
  absl::StatusOr<HostPort> peer = ParseHostPort(address);
  if (peer.ok() && peer->host.empty()) return BadAddress(address, "the host is missing");
  if (peer.ok() && peer->port == 0) return BadAddress(address, "port 0 cannot be called");
  return peer;
}

std::vector<std::string> SplitAddresses(std::string_view addresses) {
  std::vector<std::string> each = absl::StrSplit(std::string(addresses), ',');
  if (each.size() == 1) return each;
  for (std::string& address : each) absl::StripAsciiWhitespace(&address);
  return each;
}

std::string FormatHostPort(const HostPort& address) {
  if (address.host.find(':') != std::string::npos) {
    return absl::StrCat("[", address.host, "]:", address.port);
  }
  return absl::StrCat(address.host, ":", address.port);
}

}  // namespace flit::internal
