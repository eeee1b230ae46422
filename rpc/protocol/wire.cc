#include "flit/rpc/protocol/wire.h"

#include <array>

namespace flit::internal::wire {
namespace {

// The least length of each type of frame; for a type that may not appear, more than any has.
using FrameLengths = std::array<uint32_t, 256>;

constexpr FrameLengths Allow(std::initializer_list<std::pair<FrameType, size_t>> frames) {
  FrameLengths lengths{};
  for (size_t type = 0; type < kFirstSkippableFrame; ++type) lengths[type] = UINT32_MAX;
  for (const auto& [type, length] : frames) lengths[static_cast<size_t>(type)] = length;
  return lengths;
}

constexpr FrameLengths kFromClient = Allow({{FrameType::kCall, sizeof(Call)},
                                            {FrameType::kCallPiece, sizeof(CallPiece)},
                                            {FrameType::kPull, sizeof(Pull)},
                                            {FrameType::kProbe, sizeof(CallRef)},
                                            {FrameType::kDone, sizeof(CallRef)},
                                            {FrameType::kSettled, sizeof(uint64_t)},
                                            {FrameType::kOrderPiece, sizeof(OrderPiece)},
                                            {FrameType::kOrderPull, sizeof(PartRange)},
                                            {FrameType::kMoved, sizeof(PartRange)},
                                            {FrameType::kBorrow, sizeof(Borrow)},
                                            {FrameType::kPathProbe, 0}});
constexpr FrameLengths kFromServer = Allow({{FrameType::kReply, sizeof(CallRef)},
                                            {FrameType::kReplyPiece, sizeof(ReplyPiece)},
                                            {FrameType::kFailure, sizeof(Failure)},
                                            {FrameType::kPermit, sizeof(CallRef)},
                                            {FrameType::kOrder, sizeof(Order)},
                                            {FrameType::kOrderPiece, sizeof(OrderPiece)},
                                            {FrameType::kLoan, sizeof(Loan)},
                                            {FrameType::kPathProbe, 0}});
constexpr FrameLengths kInControlPacket = Allow({{FrameType::kParameters, sizeof(Parameters)},
                                                 {FrameType::kKeyOffer, sizeof(KeyOffer)},
                                                 {FrameType::kKeyAnswer, sizeof(KeyAnswer)}});

bool FramesAreWellFormed(std::span<const std::byte> bytes, size_t at, const FrameLengths& least) {
  while (at + sizeof(FrameHeader) <= bytes.size()) {
    const auto frame = Load<FrameHeader>(bytes.data() + at);
    if (frame.length < least[static_cast<size_t>(frame.type)]) return false;
    at += sizeof(FrameHeader) + frame.length;
  }
  return at == bytes.size();
}

}  // namespace

std::optional<Packet> Packet::Parse(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(Header) || bytes.size() > kLargestPacket) return std::nullopt;
  const auto header = Load<Header>(bytes.data());
  if (header.magic != kMagic) return std::nullopt;
  const std::byte* end = bytes.data() + bytes.size();
  if (header.version != kVersion) [[unlikely]] {
    if (header.type != PacketType::kHello && header.type != PacketType::kRefuse) return {};
    return Packet(bytes.data(), end, end);
  }

  size_t header_size = sizeof(Header);
  const FrameLengths* least = &kInControlPacket;
  switch (header.type) {
    case PacketType::kClientData:
      header_size = sizeof(ClientHeader);
      least = &kFromClient;
      break;
    case PacketType::kServerData:
      header_size = sizeof(ServerHeader);
      least = &kFromServer;
      break;
    case PacketType::kHello:
    case PacketType::kClientClose:
    case PacketType::kCookie:
    case PacketType::kWelcome:
    case PacketType::kRefuse:
    case PacketType::kReset:
      break;
    default:
      return std::nullopt;
  }
  if (!FramesAreWellFormed(bytes, header_size, *least)) return std::nullopt;
  return Packet(bytes.data(), bytes.data() + header_size, end);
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
