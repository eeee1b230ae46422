#include "flit/rpc/wire/packet.h"

#include "flit/transport/near_paths.h"

namespace flit::internal::wire {
namespace {

static_assert(sizeof(NearOffer) == 24, "a cookie with an offer must be no larger than a hello");

constexpr FrameLengths kInControlPacket = Allow({{FrameType::kParameters, sizeof(Parameters)},
                                                 {FrameType::kKeyOffer, sizeof(KeyOffer)},
                                                 {FrameType::kKeyAnswer, sizeof(KeyAnswer)},
                                                 {FrameType::kFarewell, sizeof(uint64_t)},
                                                 {FrameType::kNearOffer, sizeof(NearOffer)}});

}  // namespace

std::optional<Packet> Packet::Parse(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(Header) || bytes.size() > kLargestPacket) return std::nullopt;
  const auto header = Load<Header>(bytes.data());
  if (header.magic != kMagic) return std::nullopt;
  if (header.version != kVersion) {
    if (header.type != PacketType::kHello && header.type != PacketType::kRefuse) return {};
    return Packet(bytes, bytes.size());
  }
  switch (header.type) {
    case PacketType::kClientData:
      return ParseAs<PacketType::kClientData>(bytes);
    case PacketType::kServerData:
      return ParseAs<PacketType::kServerData>(bytes);
    case PacketType::kHello:
    case PacketType::kClientClose:
    case PacketType::kCookie:
    case PacketType::kWelcome:
    case PacketType::kRefuse:
    case PacketType::kReset:
    case PacketType::kChallenge:
      return WithFrames(bytes, sizeof(Header), kInControlPacket);
    default:
      return std::nullopt;
  }
}

std::optional<Frame> Packet::Find(FrameType type) const {
  for (const Frame frame : *this) {
    if (frame.type == type) return frame;
  }
  return std::nullopt;
}

std::optional<Parameters> Packet::FindParameters() const {
  const std::optional<Frame> frame = Find(FrameType::kParameters);
  if (!frame || !InRange(frame->fields<Parameters>())) return std::nullopt;
  return frame->fields<Parameters>();
}

}  // namespace flit::internal::wire
