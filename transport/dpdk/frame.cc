#include "flit/transport/dpdk/frame.h"

#include <algorithm>

namespace flit::internal {
namespace {

constexpr uint16_t kEthernetHardware = NetworkOrder(1);

// The Internet checksum (RFC 1071) may be summed in words of any width and either byte order.
uint64_t SumWords(const std::byte* bytes, size_t size) {
  uint64_t sum = 0;
  uint64_t carries = 0;
  const auto add = [&](const std::byte* start, size_t count) {
    uint64_t word = 0;
    std::memcpy(&word, start, count);
    sum += word;
    carries += sum < word ? 1 : 0;
  };
  const size_t whole = size - size % sizeof(uint64_t);
#pragma GCC unroll 4
  for (size_t offset = 0; offset < whole; offset += sizeof(uint64_t)) {
    add(bytes + offset, sizeof(uint64_t));
  }
  add(bytes + whole, size - whole);
  return FoldChecksum(sum) + carries;
}

const std::byte* IpHeaderOf(const UdpFrame& frame) {
  return reinterpret_cast<const std::byte*>(&frame) + sizeof(EthernetHeader);
}

uint16_t UdpSum(const UdpFrame& frame, std::span<const std::byte> tail = {}) {
  const std::byte* const datagram = IpHeaderOf(frame) + UdpFrame::kIpHeaderBytes;
  const size_t head = NetworkOrder(frame.udp_length) - tail.size();
  uint64_t sum = PseudoHeaderSum(frame) + SumWords(datagram, head);
  if (!tail.empty()) {
    // After an odd number of bytes, each of the tail's falls in the other half of its word.
    sum += std::rotl(FoldChecksum(SumWords(tail.data(), tail.size())), head % 2 == 0 ? 0 : 8);
  }
  return FoldChecksum(sum);
}

ArpFrame MakeArp(const Station& self, uint16_t operation) {
  return {.source_mac = self.mac,
          .ether_type = EthernetHeader::kArp,
          .hardware_type = kEthernetHardware,
          .protocol_type = EthernetHeader::kIpv4,
          .hardware_size = sizeof(MacAddress),
          .protocol_size = sizeof(Ipv4Address),
          .operation = operation,
          .sender_mac = self.mac,
          .sender_ip = self.ip};
}

}  // namespace

void WriteUdpChecksum(UdpFrame& frame, std::span<const std::byte> tail) {
  frame.udp_checksum = 0;
  const uint16_t checksum = ~UdpSum(frame, tail);
  frame.udp_checksum = checksum == 0 ? 0xffff : checksum;  // Zero means that there is none.
}

bool ChecksumsAreIntact(const UdpFrame& frame) {
  return FoldChecksum(SumWords(IpHeaderOf(frame), UdpFrame::kIpHeaderBytes)) == 0xffff &&
         frame.udp_checksum != 0 && UdpSum(frame) == 0xffff;
}

std::optional<BouncedFrame> ParseBouncedFrame(std::span<const std::byte> bytes, Ipv4Address ip) {
  constexpr uint8_t kIcmp = 1;
  constexpr std::byte kUnreachable{3};
  constexpr std::byte kPortUnreachable{3};
  constexpr std::byte kFragmentationNeeded{4};
  constexpr size_t kIcmpAt = sizeof(EthernetHeader) + UdpFrame::kIpHeaderBytes;
  // ICMP's header is as long as UDP's. After it come the IP and UDP headers of what was sent.
  constexpr size_t kSentAt = sizeof(UdpFrame) - sizeof(EthernetHeader);
  constexpr size_t kPayloadAt = kSentAt + sizeof(UdpFrame);
  if (bytes.size() < kPayloadAt) return std::nullopt;
  const auto& outer = *reinterpret_cast<const UdpFrame*>(bytes.data());
  const auto& sent = *reinterpret_cast<const UdpFrame*>(bytes.data() + kSentAt);
  const size_t end = sizeof(EthernetHeader) + NetworkOrder(outer.ip_length);
  const bool valid = outer.ether_type == EthernetHeader::kIpv4 &&
                     outer.version_and_length == UdpFrame::kVersionAndLength &&
                     outer.protocol == kIcmp && outer.destination_ip == ip &&
                     bytes[kIcmpAt] == kUnreachable && bytes[kIcmpAt + 1] != kFragmentationNeeded &&
                     sent.version_and_length == UdpFrame::kVersionAndLength &&
                     sent.protocol == UdpFrame::kUdp && sent.source_ip == ip && end >= kPayloadAt &&
                     end <= bytes.size() &&
                     FoldChecksum(SumWords(&bytes[kIcmpAt], end - kIcmpAt)) == 0xffff;
  if (!valid) return std::nullopt;
  return BouncedFrame{sent.source_port,
                      {bytes.subspan(kPayloadAt, std::min(end - kPayloadAt, Bounce::kMostBytes)),
                       bytes[kIcmpAt + 1] == kPortUnreachable}};
}

const ArpFrame* ParseArpFrame(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(ArpFrame)) return nullptr;
  const auto* const frame = reinterpret_cast<const ArpFrame*>(bytes.data());
  const bool valid =
      frame->ether_type == EthernetHeader::kArp && frame->hardware_type == kEthernetHardware &&
      frame->protocol_type == EthernetHeader::kIpv4 && frame->hardware_size == sizeof(MacAddress) &&
      frame->protocol_size == sizeof(Ipv4Address);
  return valid ? frame : nullptr;
}

ArpFrame MakeArpRequest(const Station& self, Ipv4Address target) {
  ArpFrame request = MakeArp(self, ArpFrame::kRequest);
  request.destination_mac = kBroadcastMac;
  request.target_ip = target;
  return request;
}

ArpFrame MakeArpReply(const Station& self, const ArpFrame& request) {
  ArpFrame reply = MakeArp(self, ArpFrame::kReply);
  reply.destination_mac = request.sender_mac;
  reply.target_mac = request.sender_mac;
  reply.target_ip = request.sender_ip;
  return reply;
}

}  // namespace flit::internal
