#include "flit/rpc/link/server_link.h"

#include <utility>

namespace flit::internal {

bool ServerLink::BeginPacket(const wire::ClientHeader& header, const Route& from,
                             const BurstTime& time) {
  const ReceiveWindow::Arrival arrival = received_.Record(wire::SequenceOf(header.common.number));
  if (arrival == ReceiveWindow::Arrival::kDuplicate) return false;
  if (arrival != ReceiveWindow::Arrival::kLate) {
    terms_.route = from;
    FollowNewest(header, time);
  }
  BeginAnswers();
  return true;
}

void ServerLink::ReportMark() {
  // The draft is closed, since the next packet would write its header anew.
  if (TxPacket* packet = writer().Find(std::exchange(draft_, 0)))
    packet->buffer.data[offsetof(wire::Header, flags)] |= std::byte{wire::kSawMark};
}

TxPacket* ServerLink::Open() {
  // The number is spent even if no packet leaves: the gap makes the client ask again.
  ++last_number_;
  draft_ = 0;
  if (answering_) {
    if (packets_left_ == 0) return nullptr;
    --packets_left_;
  }
  PacketWriter& writer = rail_->writer;
  TxPacket* packet = writer.OpenBlank(terms_.route, sizeof(wire::ServerHeader), arrived_at_,
                                      cipher_, send_options_);
  if (packet == nullptr) [[unlikely]]
    return nullptr;
  draft_ = writer.latest();
  WriteHeader(*packet);
  return packet;
}

void ServerLink::SetPacketSize(uint32_t size) {
  constexpr uint32_t kOverhead = sizeof(wire::ServerHeader) + wire::kFrameOverhead<wire::CallRef>;
  max_packet_ =
      std::clamp<uint32_t>(size, wire::kSmallestPacket, terms_.max_packet) - rail_->tag_bytes;
  largest_copied_reply_ = std::min<uint32_t>(
      {max_packet_ - kOverhead, terms_.max_short_message, writer().gather_threshold() - 1});
}

void ServerLink::MoveTo(Rail& rail) {
  WithdrawClaim();
  writer().Retire(cipher_);
  claim_ = {};
  draft_ = 0;
  rail_ = &rail;
}

void ServerLink::EchoPathProbe(uint32_t size, bool in_run) {
  const uint32_t sealed = size + rail_->tag_bytes;
  if (sealed < wire::kSmallestPacket || sealed > terms_.max_packet) return;
  for (int copies = in_run ? 2 : 1; copies != 0; --copies) {
    if (TxPacket* packet = Open()) writer().AddPathProbe(*packet, size, in_run);
  }
  // The ack goes in a packet of its own, so that the client soon learns of a lost echo.
  draft_ = 0;
}

void ServerLink::SendReset(std::optional<uint64_t> last_run) {
  TxPacket* reset = writer().Open(terms_.route,
                                  wire::Header{.type = wire::PacketType::kReset,
                                               .session = terms_.client_session,
                                               .token = terms_.token,
                                               .number = last_number_ + 1},
                                  cipher_);
  if (reset != nullptr && last_run)
    writer().AddFrame(*reset, wire::FrameType::kFarewell, *last_run);
}

}  // namespace flit::internal
