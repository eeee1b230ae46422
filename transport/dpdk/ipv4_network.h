// A port's address, and its whole routing table: one network and a default gateway.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flit/transport/dpdk/frame.h"

namespace flit::internal {

std::optional<Ipv4Address> ParseIpv4(const std::string& text);
std::string FormatIpv4(Ipv4Address address);

class Ipv4Network {
 public:
  // `address` is like "10.0.0.1/24". `gateway` may be empty.
  static absl::StatusOr<Ipv4Network> Parse(const std::string& address, const std::string& gateway);

  Ipv4Address address() const { return address_; }

  // The neighbour through which `destination` is reached.
  absl::StatusOr<Ipv4Address> NextHop(Ipv4Address destination) const;

 private:
  bool Contains(Ipv4Address other) const { return ((other ^ address_) & mask_) == 0; }

  Ipv4Address address_ = 0;
  Ipv4Address mask_ = 0;
  std::optional<Ipv4Address> gateway_;
};

}  // namespace flit::internal
