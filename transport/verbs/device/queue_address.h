// How endpoints are addressed on the fabric.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "flit/transport/transport.h"
#include "flit/transport/verbs/device/gid.h"
#include "flit/transport/verbs/device/survey.h"

namespace flit::internal::verbs {

// A port on the fabric. One address handle reaches all its queue pairs.
struct Host {
  // An address handle fixes the traffic class, so ECN-capable packets need one of their own. It
  // goes by a LID that no port has. Only Ethernet has ECN.
  static constexpr uint32_t kEcnLid = 0x1'0000;
  Host WithEcn() const { return {gid, lid == 0 ? kEcnLid : lid}; }

  Gid gid;
  uint32_t lid = 0;  // Zero on Ethernet.

  friend bool operator==(const Host&, const Host&) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Host& host) {
    return Hash::combine(std::move(hash), host.gid.bytes, host.lid);
  }
};

// Whether an address from a peer is safe to use: neither a management queue pair nor multicast.
inline bool IsOrdinary(const Host& host, uint32_t queue_number, LinkLayer link_layer) {
  constexpr uint32_t kFirstNumber = 2;
  constexpr uint32_t kMulticastNumber = 0xff'ffff;
  constexpr uint32_t kFirstMulticastLid = 0xc000;
  const auto& [gid, lid] = host;
  const bool lid_fits = link_layer == LinkLayer::kInfiniBand
                            ? lid != 0 && lid < kFirstMulticastLid
                            : link_layer == LinkLayer::kEthernet && lid == 0;
  const bool multicast = gid.is_ipv4() ? gid.bytes[12] >= 224 : gid.bytes[0] == 0xff;
  return lid_fits && !multicast && queue_number >= kFirstNumber && queue_number < kMulticastNumber;
}

// An endpoint's Q_Key holds its UDP port, so that a packet for a queue pair number which has passed
// to another endpoint is dropped by the device. The random part tells apart endpoints that use one
// port in turn. The top bit would make the key a privileged one.
inline constexpr uint32_t kPrivilegedKey = 0x8000'0000;
inline uint32_t MakeQueueKey(uint16_t port, uint64_t random) {
  return static_cast<uint32_t>(random << 16 | port) & ~kPrivilegedKey;
}

// What it takes to send to an endpoint. Every packet carries its sender's address, with the Q_Key
// as immediate data, so replying needs no state for each peer.
struct QueueAddress {
  static QueueAddress From(const Route& route) {
    QueueAddress address;
    std::memcpy(static_cast<void*>(&address), route.bytes.data(), sizeof(address));
    return address;
  }
  Route ToRoute() const { return PackRoute(*this); }
  uint16_t port() const { return static_cast<uint16_t>(key); }

  friend bool operator==(const QueueAddress&, const QueueAddress&) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const QueueAddress& address) {
    return Hash::combine(std::move(hash), address.host, address.number, address.key);
  }

  Host host;
  uint32_t number = 0;
  uint32_t key = 0;
};
static_assert(std::has_unique_object_representations_v<QueueAddress>, "routes compare as bytes");

}  // namespace flit::internal::verbs
