#include "flit/transport/dpdk/ipv4_network.h"

#include <arpa/inet.h>

#include <bit>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace flit::internal {

std::optional<Ipv4Address> ParseIpv4(const std::string& text) {
  in_addr address{};
  if (inet_pton(AF_INET, text.c_str(), &address) != 1) return std::nullopt;
  return address.s_addr;
}

std::string FormatIpv4(Ipv4Address address) {
  char text[INET_ADDRSTRLEN];
  return inet_ntop(AF_INET, &address, text, sizeof(text));
}

absl::StatusOr<Ipv4Network> Ipv4Network::Parse(const std::string& address,
                                               const std::string& gateway) {
  const size_t slash = address.find('/');
  const std::optional<Ipv4Address> own = ParseIpv4(address.substr(0, slash));
  uint32_t prefix = 0;
  if (!own || *own == 0 || slash == std::string::npos ||
      !absl::SimpleAtoi(address.substr(slash + 1), &prefix) || prefix > 32) {
    return absl::InvalidArgumentError(
        absl::StrCat("bad DPDK address \"", address,
                     "\": expected an IPv4 address and prefix length, such as 10.0.0.1/24"));
  }
  Ipv4Network network;
  network.address_ = *own;
  network.mask_ = htonl(static_cast<uint32_t>(~uint64_t{0} << (32 - prefix)));
  if (gateway.empty()) return network;

  network.gateway_ = ParseIpv4(gateway);
  // A cloud may give each host a network to itself, and a gateway outside it.
  if (!network.gateway_ || (prefix != 32 && !network.Contains(*network.gateway_)) ||
      network.gateway_ == own) {
    return absl::InvalidArgumentError(
        absl::StrCat("bad DPDK gateway \"", gateway,
                     "\": expected another address on the network of ", address));
  }
  return network;
}

absl::StatusOr<Ipv4Address> Ipv4Network::NextHop(Ipv4Address destination) const {
  if (Contains(destination)) return destination;
  if (gateway_) return *gateway_;
  return absl::InvalidArgumentError(absl::StrCat("no route to ", FormatIpv4(destination),
                                                 ": the DPDK port is ", FormatIpv4(address_), "/",
                                                 std::popcount(mask_), " and has no gateway"));
}

}  // namespace flit::internal
