// A port's global identifier. On RoCEv2 it is an IP address, with IPv4 as ::ffff:a.b.c.d.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace flit::internal::verbs {

struct Gid {
  using Ipv4 = std::array<uint8_t, 4>;

  static Gid FromIpv4(const Ipv4& ip) {
    return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, ip[0], ip[1], ip[2], ip[3]}};
  }
  // Takes either notation of an IP address.
  static std::optional<Gid> Parse(const std::string& text);

  bool is_ipv4() const { return *this == FromIpv4({bytes[12], bytes[13], bytes[14], bytes[15]}); }
  bool is_link_local() const { return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80; }
  bool SharesSubnetWith(const Gid& other) const;
  std::string ToString() const;

  friend bool operator==(const Gid&, const Gid&) = default;

  std::array<uint8_t, 16> bytes{};
};

}  // namespace flit::internal::verbs
