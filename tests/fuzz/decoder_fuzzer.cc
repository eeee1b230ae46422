// Whatever the decoder accepts can be read to its last byte, and no further. The same bytes are
// tried as a key file, a context, the records of streams and a "traceparent".
#include "flit/rpc/context/tracing.h"
#include "flit/rpc/security/key_file.h"
#include "flit/rpc/transfer/context.h"
#include "flit/rpc/wire/packet.h"
#include "flit/tests/fuzz/input.h"

namespace {

namespace wire = flit::internal::wire;
using flit::testing::Require;

// Stated again here, so that the decoder's own table is checked rather than trusted.
size_t FieldBytes(wire::FrameType type) {
  using enum wire::FrameType;
  switch (type) {
    case kCall:
    case kPull:
    case kReplyPiece:
    case kFailure:
    case kOrderPiece:
    case kBorrow:
    case kStreamPush:
      return 16;
    case kCallPiece:
    case kOrderPull:
    case kMoved:
    case kNearOffer:
      return 24;
    case kOrder:
      return 32;
    case kProbe:
    case kDone:
    case kSettled:
    case kReply:
    case kPermit:
    case kProof:
    case kFarewell:
    case kContextReply:
      return 8;
    case kParameters:
    case kLoan:
      return 40;
    case kKeyOffer:
      return 64;
    case kKeyAnswer:
      return 88;
    case kPathProbe:
      return 0;
  }
  Require(static_cast<uint8_t>(type) >= 128, "an unknown frame was not refused");
  return 0;
}

void TryAsContext(std::span<const std::byte> bytes) {
  using flit::internal::Context;
  const std::optional<Context> context = Context::Read(bytes);
  if (!context) return;
  Require(context->metadata.Check().ok(), "unusable metadata was accepted");
  Require(flit::MayHaveRun(context->status), "a payload has forged a did-not-run");
  const std::string encoded = context->Encode();
  std::span<const std::byte> again = std::as_bytes(std::span(encoded));
  const std::optional<Context> copy = Context::Read(again);
  Require(copy && again.empty() && copy->metadata == context->metadata &&
              copy->status == context->status,
          "a context does not survive being sent on");
}

void TryAsRecords(std::span<const std::byte> bytes) {
  while (const std::optional<wire::Record> record = wire::TakeRecord(bytes)) {
    Require(record->payload.data() + record->payload.size() == bytes.data(),
            "records do not follow each other");
    if (record->head.type != wire::RecordType::kMessages) continue;
    for (std::span<const std::byte> left = record->payload; !left.empty();) {
      Require(left.size() >= 4 && wire::Load<uint32_t>(left.data()) <= left.size() - 4,
              "a message runs past its record");
      left = left.subspan(4 + wire::Load<uint32_t>(left.data()));
    }
  }
}

void TryAsTraceParent(std::string_view text) {
  const std::optional<flit::TraceParent> parent = flit::TraceParent::Parse(text);
  Require(!parent || parent->ToString().substr(2, 51) == text.substr(2, 51),
          "a trace's ids have changed");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (const auto keys =
          flit::internal::security::ParseKeyFile({reinterpret_cast<const char*>(data), size});
      keys.ok()) {
    Require(keys->size() * 64 <= size, "keys were made up");
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(data, size));
  TryAsContext(bytes);
  TryAsRecords(bytes);
  TryAsTraceParent({reinterpret_cast<const char*>(data), size});
  const std::optional<wire::Packet> packet = wire::Packet::Parse(bytes);
  if (!packet) return 0;

  const wire::Header header = packet->header();
  size_t covered = sizeof(header);
  if (header.version != wire::kVersion) {
    Require(packet->begin() == packet->end(), "frames of another version were read");
    return 0;
  }
  if (header.type == wire::PacketType::kClientData) covered = sizeof(wire::ClientHeader);
  if (header.type == wire::PacketType::kServerData) covered = sizeof(wire::ServerHeader);
  for (const wire::Frame frame : *packet) {
    Require(frame.body.size() >= FieldBytes(frame.type), "a frame is shorter than its fields");
    Require(frame.body.data() == bytes.data() + covered + 4, "frames do not follow each other");
    covered += 4 + frame.body.size();
  }
  Require(covered == size, "the frames do not end where the packet does");
  if (const std::optional<wire::Parameters> parameters = packet->FindParameters()) {
    Require(parameters->window != 0 && parameters->max_packet >= 448, "unusable parameters");
  }
  return 0;
}
