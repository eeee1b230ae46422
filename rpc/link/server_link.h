// The server's end of a session on one rail, below the level of calls. It numbers packets, and
// acknowledges and grants credit in each. It never resends: a client that sees a gap asks again.
#pragma once

#include <algorithm>
#include <cstdint>

#include "flit/cc/credit_budget.h"
#include "flit/rpc/link/rail.h"
#include "flit/rpc/link/receive_window.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

class ServerLink {
 public:
  struct Terms {
    Route route;
    uint64_t token;
    uint32_t client_session;
    uint32_t max_packet;
  };

  // `session_rail` is the client's number for this link; `rail` is where its packets come in.
  // `draining` says, for as long as the link lives, whether the server is shutting down.
  ServerLink(Rail& rail, uint32_t session_rail, const Terms& terms, const bool& draining)
      : draining_(draining),
        rail_(&rail),
        terms_(terms),
        tag_bytes_(rail.tag_bytes),
        max_packet_(std::min(terms.max_packet, wire::kBasePacket) - tag_bytes_),
        shares_packets_(rail.shortcuts.packet_sharing),
        last_number_(wire::StartOfRail(session_rail)) {}

  const Terms& terms() const { return terms_; }
  Rail& rail() const { return *rail_; }
  PacketWriter& writer() const { return rail_->writer; }
  uint32_t max_packet() const { return max_packet_; }  // Without the tag.
  PacketCipher* cipher() const { return cipher_.get(); }
  const SharedCipher& shared_cipher() const { return cipher_; }
  void SetCipher(SharedCipher cipher) { cipher_ = std::move(cipher); }

  // These bracket the answers to one packet. BeginPacket returns false for a duplicate.
  [[gnu::always_inline]] bool BeginPacket(const wire::ClientHeader& header, const Route& from,
                                          const BurstTime& time) {
    const ReceiveWindow::Arrival arrival = received_.Record(wire::SequenceOf(header.common.number));
    if (arrival == ReceiveWindow::Arrival::kDuplicate) [[unlikely]]
      return false;
    if (arrival != ReceiveWindow::Arrival::kLate) [[likely]] {
      terms_.route = from;
      if (time.rail != rail_) [[unlikely]]
        MoveTo(*time.rail);
      max_packet_ =
          std::clamp<uint32_t>(header.max_packet, wire::kSmallestPacket, terms_.max_packet) -
          tag_bytes_;
      arrived_at_ = time.earliest;
      rail_->credits.Update(claim_, (header.common.flags & wire::kWantsCredit) != 0, time.now);
    }
    answering_ = true;
    packets_left_ = wire::kMaxAnswerPackets;
    return true;
  }

  [[gnu::always_inline]] void EndPacket() {
    answering_ = false;
    TxPacket* packet = writer().Find(draft_);
    if (packet == nullptr) {
      Open();
    } else if (packets_left_ != wire::kMaxAnswerPackets) [[likely]] {
      // The draft was opened while answering this packet, so its acknowledgement is up to date.
      packet->buffer.data[offsetof(wire::Header, flags)] &= ~std::byte{wire::kAckIsPartial};
    } else {
      wire::Store(packet->buffer.data, Header());
      writer().StampHold(draft_, arrived_at_);
    }
  }

  // A packet with room for `bytes` more, or null if nothing can be sent now.
  TxPacket* Room(uint32_t bytes) {
    TxPacket* packet = writer().Find(draft_);
    if (packet != nullptr && PacketWriter::HasRoom(*packet, bytes, max_packet_) &&
        (shares_packets_ || packet->size == sizeof(wire::ServerHeader))) [[likely]] {
      return packet;
    }
    return Open();
  }

  // Leaves a gap in the numbers, which makes the client ask about every unanswered call.
  void SkipNumber() {
    ++last_number_;
    draft_ = 0;
  }

  // Sends a packet of exactly `size` bytes and its tag.
  void EchoPathProbe(uint32_t size);

  // Tells the client that the session is gone.
  void SendReset();

  void WithdrawClaim() { rail_->credits.Withdraw(claim_); }

 private:
  wire::ServerHeader Header() const {
    const uint8_t flags =
        (answering_ ? wire::kAckIsPartial : 0) | (draining_ ? wire::kDraining : 0);
    return {.common = {.type = wire::PacketType::kServerData,
                       .flags = flags,
                       .session = terms_.client_session,
                       .token = terms_.token,
                       .number = last_number_},
            .ack_bits = received_.bits(),
            .ack = static_cast<uint32_t>(received_.largest()),
            .grant = wire::ToCompact(rail_->credits.Share(claim_))};
  }

  TxPacket* Open();
  void MoveTo(Rail& rail);

  const bool& draining_;
  Rail* rail_;
  Terms terms_;
  SharedCipher cipher_;
  const uint32_t tag_bytes_;
  uint32_t max_packet_;
  const bool shares_packets_;
  uint32_t packets_left_ = 0;
  bool answering_ = false;
  ReceiveWindow received_;
  Instant arrived_at_{};  // When the highest-numbered packet arrived.
  uint64_t last_number_;
  PacketWriter::DraftId draft_ = 0;
  cc::CreditBudget::Claim claim_;
};

}  // namespace flit::internal
