#include "flit/tests/fuzz/forger.h"

#include "flit/rpc/wire/packet.h"
#include "flit/tests/fuzz/stream_forger.h"

namespace flit::testing {
namespace {

namespace wire = internal::wire;
using wire::FrameType;

template <typename T>
void Append(std::vector<std::byte>& packet, const T& value) {
  packet.resize(packet.size() + sizeof(T));
  wire::Store(&packet[packet.size() - sizeof(T)], value);
}

template <typename Fields>
void AppendFrame(std::vector<std::byte>& packet, FrameType type, const Fields& fields,
                 FuzzInput& input, bool has_payload) {
  const uint32_t payload = has_payload ? input.Number() % 5000 : 0;
  const auto length = static_cast<uint16_t>(sizeof(Fields) + payload);
  Append(packet, wire::FrameHeader{type, static_cast<uint8_t>(input.Take() % 4), length});
  Append(packet, fields);
  packet.resize(packet.size() + payload, std::byte{0x5A});
}

wire::CallRef AnyCall(FuzzInput& input) {
  const uint64_t number = input.Number();
  return wire::CallRef::Of(number, input.Number() & 0xFFFF);
}

// The payload names queues as the simulated device does. `head` is part of `fields`.
template <typename Fields>
void AppendWithQueues(std::vector<std::byte>& packet, FrameType type, const Fields& fields,
                      wire::Borrow& head, FuzzInput& input) {
  std::string queues;
  for (const bool sender : {true, false}) {
    if (const int queue = input.Take() % 6; queue != 0) queues += "queue " + std::to_string(queue);
    if (sender) head.sender_bytes = queues.size();
  }
  Append(packet, wire::FrameHeader{type, static_cast<uint8_t>(input.Take() % 5),
                                   static_cast<uint16_t>(sizeof(Fields) + queues.size())});
  Append(packet, fields);
  for (const char letter : queues) packet.push_back(std::byte(letter));
}

// The frames of bulk handles and of RDMA.
void AppendPartFrame(std::vector<std::byte>& packet, FrameType type, FuzzInput& input) {
  const wire::CallRef call = AnyCall(input);
  const uint32_t part = input.Take() % 40;
  const uint32_t offset = input.Number();
  wire::Loan loan = {{call, part}, input.Number(), input.Number(), offset, input.Number()};
  switch (type) {
    case FrameType::kOrder:
      return AppendFrame(
          packet, type,
          wire::Order{call, offset, part, input.Number(), input.Take() % 3U, input.Take() % 40U},
          input, false);
    case FrameType::kOrderPiece:
      return AppendFrame(packet, type, wire::OrderPiece{call, part, offset}, input, true);
    case FrameType::kBorrow:
      return AppendWithQueues(packet, type, loan.borrow, loan.borrow, input);
    case FrameType::kLoan:
      return AppendWithQueues(packet, type, loan, loan.borrow, input);
    default:
      return AppendFrame(packet, type, wire::PartRange{call, part, offset, input.Number()}, input,
                         false);
  }
}

void AppendClientFrame(std::vector<std::byte>& packet, FuzzInput& input) {
  constexpr std::array kPartFrames = {FrameType::kOrderPiece, FrameType::kOrderPull,
                                      FrameType::kMoved, FrameType::kBorrow};
  if (const size_t pick = input.Take() % 11; pick >= 7)
    return AppendPartFrame(packet, kPartFrames[pick - 7], input);
  const uint8_t choice = input.Take() % 7;
  const wire::CallRef call = AnyCall(input);
  const auto head = [&] { return wire::Call{call, input.Take() % 4U, input.Number()}; };
  switch (const auto type = static_cast<FrameType>(choice + 1)) {
    case FrameType::kCall:
      return AppendFrame(packet, type, head(), input, true);
    case FrameType::kCallPiece:
      return AppendFrame(packet, type, wire::CallPiece{head(), input.Number(), input.Number()},
                         input, true);
    case FrameType::kPull:
      return AppendFrame(packet, type, wire::Pull{call, input.Number(), input.Number()}, input,
                         false);
    case FrameType::kProbe:
    case FrameType::kDone:
      return AppendFrame(packet, type, call, input, false);
    case FrameType::kSettled:
      return AppendFrame(packet, type, call.number(), input, false);
    default:
      return AppendFrame(packet, FrameType::kPathProbe, call, input, true);
  }
}

void AppendServerFrame(std::vector<std::byte>& packet, FuzzInput& input) {
  constexpr std::array kPartFrames = {FrameType::kOrder, FrameType::kOrderPiece, FrameType::kLoan};
  if (const size_t pick = input.Take() % 8; pick >= 5)
    return AppendPartFrame(packet, kPartFrames[pick - 5], input);
  const auto type = static_cast<FrameType>(static_cast<int>(FrameType::kReply) + input.Take() % 5);
  const wire::CallRef call = AnyCall(input);
  if (type == FrameType::kReplyPiece) {
    AppendFrame(packet, type, wire::ReplyPiece{call, input.Number(), input.Number()}, input, true);
  } else if (type == FrameType::kFailure) {
    AppendFrame(packet, type, wire::Failure{call, input.Number()}, input, true);
  } else {
    AppendFrame(packet, type, call, input, true);
  }
}

template <typename Fields>
void AppendWith(std::vector<std::byte>& packet, FrameType type, uint8_t flags, const Fields& fields,
                const std::string& payload) {
  Append(packet,
         wire::FrameHeader{type, flags, static_cast<uint16_t>(sizeof(Fields) + payload.size())});
  Append(packet, fields);
  for (const char byte : payload) packet.push_back(std::byte(byte));
}

// An exchange, an open, or a call with a context.
void AppendClientStreamFrame(std::vector<std::byte>& packet, uint64_t carrier, FuzzInput& input) {
  const uint8_t choice = input.Take() % 4;
  const wire::CallRef call = AnyCall(input);
  if (choice >= 2) {
    return AppendWith(packet, FrameType::kCall, 0,
                      wire::Call{call, wire::kExchangeMethod, wire::kNoTimeout},
                      ForgeBatch(input, carrier, /*opens=*/false));
  }
  std::string request = ForgeContext(input, choice == 0 ? wire::kOpensStream : 0);
  request += ForgeBatch(input, 0, /*opens=*/true);
  AppendWith(packet, FrameType::kCall, wire::kHasContext,
             wire::Call{call, choice == 0 ? kEchoStream : input.Take() % 6U, wire::kNoTimeout},
             request);
}

// A push, the answer to an exchange or an open, or a reply with a context.
void AppendServerStreamFrame(std::vector<std::byte>& packet, uint64_t carrier, FuzzInput& input) {
  const uint8_t choice = input.Take() % 4;
  const std::string batch = ForgeBatch(input, carrier, /*opens=*/false);
  if (choice >= 2) {
    const auto head = wire::Load<wire::BatchHead>(reinterpret_cast<const std::byte*>(batch.data()));
    return AppendWith(packet, FrameType::kStreamPush, 0, head, batch.substr(sizeof(head)));
  }
  const wire::CallRef call = AnyCall(input);
  if (choice == 0) return AppendWith(packet, FrameType::kReply, 0, call, batch);
  AppendWith(packet, FrameType::kContextReply, 0, call,
             ForgeContext(input, input.Take() % 4) + batch);
}

}  // namespace

void Forger::Observe(const sim::Datagram& datagram) {
  const std::byte* start = datagram.bytes.data();
  const auto header = wire::Load<wire::Header>(start);
  const wire::PacketType type = header.type;
  Require((header.flags & wire::kSealed) != 0 || wire::Packet::Parse(datagram.bytes),
          "an endpoint sent a malformed packet");
  if (type == wire::PacketType::kClientData) from_client_ = wire::Load<wire::ClientHeader>(start);
  if (type == wire::PacketType::kServerData) from_server_ = wire::Load<wire::ServerHeader>(start);
  if (type == wire::PacketType::kClientData && (header.flags & wire::kSealed) == 0) {
    for (const wire::Packet packet = *wire::Packet::Parse(datagram.bytes);
         const wire::Frame frame : packet) {
      if (frame.type == FrameType::kCall &&
          frame.fields<wire::Call>().method == wire::kExchangeMethod)
        carrier_ = wire::Load<wire::BatchHead>(frame.payload<wire::Call>().data()).carrier;
    }
  }
  latest_by_type_[static_cast<size_t>(type)].assign(datagram.bytes.begin(), datagram.bytes.end());
}

std::vector<std::byte> Forger::ToServer(FuzzInput& input) {
  from_client_.common.number += 1 + input.Number();
  wire::ClientHeader header = from_client_;
  if (const uint8_t flags = input.Take(); flags >= 128) {
    header.common.flags = flags;
    header.max_packet = input.Number();
    if (flags >= 224) header.common.number ^= wire::StartOfRail(input.Take() % 10);
    header.reply_grant = input.Number();
  }
  std::vector<std::byte> packet;
  Append(packet, header);
  for (int frames = input.Take() % 6; frames > 0; --frames)
    input.Take() % 3 == 1 ? AppendClientStreamFrame(packet, carrier_, input)
                          : AppendClientFrame(packet, input);
  return packet;
}

std::vector<std::byte> Forger::ToClient(FuzzInput& input) {
  from_server_.common.number += 1 + input.Number();
  wire::ServerHeader header = from_server_;
  if (const uint8_t flags = input.Take(); flags >= 64) {
    header.common.flags = flags;
    header.ack = from_client_.common.number - input.Number();
    header.ack_bits = ~uint64_t{input.Number()};
    header.hold = input.Number();
    header.grant = input.Number();
  }
  std::vector<std::byte> packet;
  Append(packet, header);
  for (int frames = input.Take() % 6; frames > 0; --frames)
    input.Take() % 3 == 1 ? AppendServerStreamFrame(packet, carrier_, input)
                          : AppendServerFrame(packet, input);
  return packet;
}

std::vector<std::byte> Forger::Mutation(FuzzInput& input, bool& to_server) const {
  const size_t type = input.Take() % latest_by_type_.size();
  to_server = type < static_cast<size_t>(wire::PacketType::kCookie);
  std::vector<std::byte> packet = latest_by_type_[type];
  for (int changes = input.Take() % 5; changes > 0 && !packet.empty(); --changes) {
    const size_t at = input.Take() % packet.size();
    packet[at] = std::byte{input.Take()};
  }
  return packet;
}

}  // namespace flit::testing
