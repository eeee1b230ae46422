// Builds and parses Ethernet, IPv4, UDP, ICMP and ARP headers. Every field is in network byte
// order.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "flit/transport/transport.h"

namespace flit::internal {

constexpr uint16_t NetworkOrder(uint16_t value) {
  return std::endian::native == std::endian::big ? value : __builtin_bswap16(value);
}

using MacAddress = std::array<uint8_t, 6>;
using Ipv4Address = uint32_t;

inline constexpr MacAddress kBroadcastMac = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

// One end of a datagram, and the contents of a route. `mac` is that of the next hop.
struct [[gnu::may_alias]] Station {
  MacAddress mac{};
  uint16_t port = 0;
  Ipv4Address ip = 0;
};
static_assert(sizeof(Station) == 12, "padding would break the comparison of routes");

inline const Station& StationOf(const Route& route) {
  return *reinterpret_cast<const Station*>(route.bytes.data());
}

struct EthernetHeader {
  static constexpr uint16_t kIpv4 = NetworkOrder(0x0800);
  static constexpr uint16_t kArp = NetworkOrder(0x0806);

  MacAddress destination;
  MacAddress source;
  uint16_t type;
};

struct [[gnu::packed, gnu::may_alias]] UdpFrame {
  static constexpr uint8_t kVersionAndLength = 0x45;  // IPv4 without options.
  static constexpr uint8_t kUdp = 17;
  static constexpr uint16_t kDontFragment = NetworkOrder(0x4000);
  static constexpr uint16_t kFragmentBits = NetworkOrder(0x3fff);
  static constexpr size_t kIpHeaderBytes = 20;
  static constexpr size_t kUdpHeaderBytes = 8;

  MacAddress destination_mac;
  MacAddress source_mac;
  uint16_t ether_type;

  uint8_t version_and_length;
  uint8_t traffic_class;
  uint16_t ip_length;
  uint16_t identification;
  uint16_t fragment;
  uint8_t time_to_live;
  uint8_t protocol;
  uint16_t ip_checksum;
  Ipv4Address source_ip;
  Ipv4Address destination_ip;

  uint16_t source_port;
  uint16_t destination_port;
  uint16_t udp_length;
  uint16_t udp_checksum;

  size_t payload_size() const { return NetworkOrder(udp_length) - kUdpHeaderBytes; }
  Station source() const { return {source_mac, source_port, source_ip}; }

  // Equivalent to `route = PackRoute(source())`. It uses a single store, so that the processor can
  // forward it to the load that soon follows.
  void StoreSource(Route& route) const {
    static_assert(std::endian::native == std::endian::little);
    uint64_t mac_and_type = 0;
    std::memcpy(&mac_and_type, reinterpret_cast<const std::byte*>(this) + sizeof(MacAddress), 8);
    using Words [[gnu::vector_size(16)]] = uint64_t;
    const Words words = {(mac_and_type & 0xffff'ffff'ffff) | uint64_t{source_port} << 48,
                         source_ip};
    std::memcpy(route.bytes.data(), &words, sizeof(words));
  }
};
static_assert(sizeof(UdpFrame) == 42);

// Returns the headers of a whole, unfragmented datagram to `ip`, or null for any other frame.
// Checks no checksum.
inline const UdpFrame* ParseUdpFrame(std::span<const std::byte> bytes, Ipv4Address ip) {
  if (bytes.size() <= sizeof(UdpFrame)) return nullptr;
  const auto* const frame = reinterpret_cast<const UdpFrame*>(bytes.data());
  const size_t ip_length = NetworkOrder(frame->ip_length);
  const size_t udp_length = NetworkOrder(frame->udp_length);
  // Ethernet pads short frames, so there may be bytes beyond the IP packet.
  const bool valid = frame->ether_type == EthernetHeader::kIpv4 &&
                     frame->version_and_length == UdpFrame::kVersionAndLength &&
                     frame->protocol == UdpFrame::kUdp && frame->destination_ip == ip &&
                     (frame->fragment & UdpFrame::kFragmentBits) == 0 &&
                     udp_length > UdpFrame::kUdpHeaderBytes &&
                     ip_length == UdpFrame::kIpHeaderBytes + udp_length &&
                     sizeof(EthernetHeader) + ip_length <= bytes.size();
  return valid ? frame : nullptr;
}

// The ones' complement sum of the 16-bit words that were added into `sum`.
constexpr uint16_t FoldChecksum(uint64_t sum) {
  const auto low = static_cast<uint32_t>(sum);
  uint32_t half = low + static_cast<uint32_t>(sum >> 32);
  half += half < low ? 1 : 0;
  return (half + std::rotl(half, 16)) >> 16;
}

// Writes the headers of one station's datagrams, with an IP checksum but no UDP checksum.
class UdpHeaderWriter {
 public:
  explicit UdpHeaderWriter(const Station& from)
      : fixed_{.source_mac = from.mac,
               .ether_type = EthernetHeader::kIpv4,
               .version_and_length = UdpFrame::kVersionAndLength,
               .fragment = UdpFrame::kDontFragment,
               .time_to_live = kTimeToLive,
               .protocol = UdpFrame::kUdp,
               .source_ip = from.ip,
               .source_port = from.port},
        fixed_sum_(uint64_t{from.ip} + NetworkOrder(UdpFrame::kVersionAndLength << 8) +
                   UdpFrame::kDontFragment + NetworkOrder(kTimeToLive << 8 | UdpFrame::kUdp)) {}

  // `size` is that of the payload.
  [[gnu::always_inline]] void Write(UdpFrame& frame, const Station& to, size_t size,
                                    bool ecn_capable = false) const {
    const uint8_t traffic_class = ecn_capable ? kEcnCapableBits : 0;
    const uint16_t ip_length = NetworkOrder(sizeof(UdpFrame) - sizeof(EthernetHeader) + size);
    const Ipv4Address ip = to.ip;
    frame = fixed_;
    frame.destination_mac = to.mac;
    frame.traffic_class = traffic_class;
    frame.ip_length = ip_length;
    frame.ip_checksum = ~FoldChecksum(fixed_sum_ + NetworkOrder(traffic_class) + ip_length + ip);
    frame.destination_ip = ip;
    frame.destination_port = to.port;
    frame.udp_length = NetworkOrder(UdpFrame::kUdpHeaderBytes + size);
  }

 private:
  static constexpr uint8_t kTimeToLive = 64;

  UdpFrame fixed_;
  uint64_t fixed_sum_;  // Of the IP header's words that are the same in every datagram.
};

// What a device that finishes the UDP checksum expects to find in its field.
inline uint16_t PseudoHeaderSum(const UdpFrame& frame) {
  return FoldChecksum(uint64_t{frame.source_ip} + frame.destination_ip +
                      NetworkOrder(UdpFrame::kUdp) + frame.udp_length);
}

// These read the payload, which follows `frame` but for its `tail`. A datagram without a checksum
// is not intact.
void WriteUdpChecksum(UdpFrame& frame, std::span<const std::byte> tail = {});
bool ChecksumsAreIntact(const UdpFrame& frame);

// An ICMP error about a datagram that was sent from `port`.
struct BouncedFrame {
  uint16_t port;
  Bounce bounce;
};

// Returns nullopt unless `bytes` says that a datagram from `ip` could not be delivered.
std::optional<BouncedFrame> ParseBouncedFrame(std::span<const std::byte> bytes, Ipv4Address ip);

struct [[gnu::packed, gnu::may_alias]] ArpFrame {
  static constexpr uint16_t kRequest = NetworkOrder(1);
  static constexpr uint16_t kReply = NetworkOrder(2);

  MacAddress destination_mac;
  MacAddress source_mac;
  uint16_t ether_type;

  uint16_t hardware_type;
  uint16_t protocol_type;
  uint8_t hardware_size;
  uint8_t protocol_size;
  uint16_t operation;
  MacAddress sender_mac;
  Ipv4Address sender_ip;
  MacAddress target_mac;
  Ipv4Address target_ip;
};
static_assert(sizeof(ArpFrame) == 42);

// Returns null unless `bytes` is ARP for IPv4 over Ethernet.
const ArpFrame* ParseArpFrame(std::span<const std::byte> bytes);

ArpFrame MakeArpRequest(const Station& self, Ipv4Address target);
ArpFrame MakeArpReply(const Station& self, const ArpFrame& request);

}  // namespace flit::internal
