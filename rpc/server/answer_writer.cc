#include "flit/rpc/server/answer_writer.h"

#include <algorithm>

namespace flit::internal {
namespace {

using wire::FrameType;

constexpr uint32_t kPieceOverhead =
    sizeof(wire::ServerHeader) + wire::kFrameOverhead<wire::ReplyPiece>;

bool SendPiece(const ServerCall& call, Range range, ServerLink& link, uint8_t flags = 0) {
  TxPacket* packet = link.Room(wire::kFrameOverhead<wire::ReplyPiece> + range.size());
  if (packet == nullptr) return false;
  const wire::ReplyPiece piece{call.ref, static_cast<uint32_t>(call.reply.size()), range.begin};
  link.writer().AddPayloadFrame(*packet, FrameType::kReplyPiece, piece, call.reply, range.begin,
                                range.size(),
                                flags | (call.reply_has_context ? wire::kHasContext : 0));
  return true;
}

}  // namespace

void AnswerWriter::SendFirstPiece(const ServerCall& call) {
  if (call.reply.size() > rendezvous_bytes_) {
    SendPiece(call, {}, *lead_, wire::kByRdma);
  } else {
    const uint32_t room = lead_->max_packet() - kPieceOverhead;
    SendPiece(call, {0, std::min<uint32_t>(call.reply_grant, room)}, *lead_);
  }
}

void AnswerWriter::SendPulled(const ServerCall& call, const wire::Pull& pull, ServerLink& link) {
  const uint32_t most = link.max_packet() - kPieceOverhead;
  const uint32_t end = pull.offset + pull.length;
  for (uint32_t offset = pull.offset; offset < end; offset += most) {
    if (!SendPiece(call, {offset, std::min(offset + most, end)}, link)) break;
  }
}

void AnswerWriter::SendFailure(wire::CallRef ref, const absl::Status& status, uint8_t flags) {
  const uint32_t room =
      lead_->max_packet() - sizeof(wire::ServerHeader) - wire::kFrameOverhead<wire::Failure>;
  const std::string text = FailureText(status, std::min(wire::kMaxFailureText, room));
  if (TxPacket* packet = lead_->Room(wire::kFrameOverhead<wire::Failure> + text.size())) {
    lead_->writer().AddFrame(*packet, FrameType::kFailure,
                             wire::Failure{ref, static_cast<uint32_t>(status.code())}, flags,
                             std::as_bytes(std::span(text.data(), text.size())));
  }
}

void AnswerWriter::SendVerdict(wire::CallRef ref, Verdict verdict, MethodId method) {
  if (verdict == Verdict::kNone) return;
  SendFailure(ref, Explain(verdict, method), verdict == Verdict::kEvicted ? 0 : wire::kDidNotRun);
}

void AnswerWriter::SendPermit(const InboundTransfer& transfer) {
  if (transfer.total <= wire::kEagerBytes && !transfer.dropped_pieces) return;
  if (TxPacket* packet = lead_->Room(wire::kFrameOverhead<wire::CallRef>)) {
    lead_->writer().AddFrame(*packet, FrameType::kPermit, transfer.call->ref,
                             transfer.dropped_pieces ? wire::kResendEager : 0);
  }
}

}  // namespace flit::internal
