// Puts a session's answers into packets: replies, failures and permits.
#pragma once

#include <cstdint>

#include "flit/rpc/link/server_link.h"
#include "flit/rpc/server/server_call.h"
#include "flit/rpc/server/verdict.h"

namespace flit::internal {

// Answers go on the link that leads, and pulled pieces on the link that asked. If there is no room
// for a frame it is left out, and the gap in the packet numbers makes the client ask again.
class AnswerWriter {
 public:
  static constexpr uint32_t kNoRdma = UINT32_MAX;

  // A message above `rendezvous_bytes` goes by RDMA.
  AnswerWriter(ServerLink& lead, uint32_t rendezvous_bytes, bool may_send_context)
      : lead_(&lead), rendezvous_bytes_(rendezvous_bytes), may_send_context_(may_send_context) {}

  ServerLink& lead() const { return *lead_; }
  void SetLead(ServerLink& link) { lead_ = &link; }
  uint32_t rendezvous_bytes() const { return rendezvous_bytes_; }

  bool may_send_context() const { return may_send_context_; }

  // The handler's failure, or its reply, or the first piece of a reply that the client must pull.
  [[gnu::always_inline]] void SendAnswer(const ServerCall& call) {
    if (!call.failure.ok()) [[unlikely]]
      return SendFailure(call.ref, call.failure, call.is_refused ? wire::kDidNotRun : 0);
    const uint32_t size = call.reply.size();
    const uint32_t frame = wire::kFrameOverhead<wire::CallRef> + size;
    if (size > call.reply_grant || sizeof(wire::ServerHeader) + frame > lead_->max_packet())
        [[unlikely]] {
      SendFirstPiece(call);
    } else if (TxPacket* packet = lead_->Room(frame)) [[likely]] {
      const wire::FrameType type =
          call.reply_has_context ? wire::FrameType::kContextReply : wire::FrameType::kReply;
      lead_->writer().AddPayloadFrame(*packet, type, call.ref, call.reply, 0, size);
    }
  }

  // Sends a reply as one copied frame, unless it is too large for that. Returns false if it is.
  [[gnu::always_inline]] bool SendIfSmall(const ServerCall& call, const SharedBuf& reply) {
    ServerLink& link = *lead_;
    const std::span<const std::byte> bytes = reply;
    const size_t frame = wire::kFrameOverhead<wire::CallRef> + bytes.size();
    if (Seldom(bytes.size() > call.reply_grant) ||
        Seldom(bytes.size() > link.largest_copied_reply()))
      return false;
    if (TxPacket* packet = link.Room(frame)) [[likely]] {
      link.writer().CountWritten(1, bytes.size());
      std::byte* const at = packet->buffer.data + std::exchange(packet->size, packet->size + frame);
      PacketWriter::WriteFrame(at, wire::FrameType::kReply, call.ref, bytes);
    }
    return true;
  }

  static void SendPulled(const ServerCall& call, const wire::Pull& pull, ServerLink& link);
  void SendVerdict(wire::CallRef ref, Verdict verdict, MethodId method);
  // Lets the client send the rest of a large request.
  void SendPermit(const InboundTransfer& transfer);

 private:
  void SendFirstPiece(const ServerCall& call);
  void SendFailure(wire::CallRef ref, const absl::Status& status, uint8_t flags);

  ServerLink* lead_;
  const uint32_t rendezvous_bytes_;
  const bool may_send_context_;
};

}  // namespace flit::internal
