#include "flit/rpc/link/server_link.h"

namespace flit::internal {

TxPacket* ServerLink::Open() {
  // The number is spent even if no packet leaves: the gap makes the client ask again.
  ++last_number_;
  draft_ = 0;
  if (answering_) {
    if (packets_left_ == 0) return nullptr;
    --packets_left_;
  }
  TxPacket* packet = writer().Open(terms_.route, Header(), cipher_);
  if (packet == nullptr) return nullptr;
  draft_ = writer().latest();
  writer().StampHold(draft_, arrived_at_);
  return packet;
}

void ServerLink::MoveTo(Rail& rail) {
  WithdrawClaim();
  claim_ = {};
  draft_ = 0;
  rail_ = &rail;
}

void ServerLink::EchoPathProbe(uint32_t size) {
  if (size + tag_bytes_ < wire::kSmallestPacket || size + tag_bytes_ > terms_.max_packet) return;
  if (TxPacket* packet = Open()) writer().AddPathProbe(*packet, size);
  // The ack goes in a packet of its own, so that the client soon learns of a lost echo.
  draft_ = 0;
}

void ServerLink::SendReset() {
  writer().Open(terms_.route,
                wire::Header{.type = wire::PacketType::kReset,
                             .session = terms_.client_session,
                             .token = terms_.token,
                             .number = last_number_ + 1},
                cipher_);
}

}  // namespace flit::internal
