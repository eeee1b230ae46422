// Reads the header that a device writes before a datagram's payload: InfiniBand's global route
// header or an IPv6 header, which are alike; or 20 undefined bytes and an IPv4 header.
#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>

#include "flit/transport/verbs/device/gid.h"

namespace flit::internal::verbs {

inline constexpr size_t kRoutingHeaderBytes = 40;

// The sender of a packet for `own`. Null if it was for another of the port's GIDs: a reply would
// come from the wrong address, and the two layouts cannot be told apart for certain.
inline std::optional<Gid> SourceOf(std::span<const std::byte, kRoutingHeaderBytes> header,
                                   const Gid& own) {
  constexpr size_t kIpv4Start = 20, kIpv4Source = 32, kIpv4Destination = 36;
  constexpr size_t kGidSource = 8, kGidDestination = 24;
  const auto read = [&]<typename Address>(size_t offset, Address address) {
    std::memcpy(address.data(), &header[offset], address.size());
    return address;
  };
  if (own.is_ipv4()) {
    constexpr std::byte kVersionAndLength{0x45};
    if (header[kIpv4Start] != kVersionAndLength ||
        Gid::FromIpv4(read(kIpv4Destination, Gid::Ipv4{})) != own) {
      return std::nullopt;
    }
    return Gid::FromIpv4(read(kIpv4Source, Gid::Ipv4{}));
  }
  if (read(kGidDestination, own.bytes) != own.bytes) return std::nullopt;
  return Gid{read(kGidSource, own.bytes)};
}

// The traffic class of a packet for `own`.
inline uint8_t TrafficClassOf(std::span<const std::byte, kRoutingHeaderBytes> header,
                              const Gid& own) {
  constexpr size_t kIpv4TrafficClass = 21;
  return static_cast<uint8_t>(own.is_ipv4() ? header[kIpv4TrafficClass]
                                            : header[0] << 4 | header[1] >> 4);
}

}  // namespace flit::internal::verbs
