// The server's end of a session on one rail, below the level of calls. It numbers packets, and
// acknowledges and grants credit in each. It never resends: a client that sees a gap asks again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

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
    uint16_t max_packet;
    uint16_t max_short_message;  // The session's limit on a message, or 65,535 if that is less.
  };

  // `session_rail` is the client's number for this link; `rail` is where its packets come in.
  ServerLink(Rail& rail, uint32_t session_rail, const Terms& terms, uint8_t send_options)
      : terms_(terms),
        rail_(&rail),
        last_number_(wire::StartOfRail(session_rail)),
        shares_packets_(rail.shortcuts.packet_sharing),
        send_options_(send_options) {
    SetPacketSize(wire::kBasePacket);
  }

  ServerLink(const ServerLink&) = delete;
  ServerLink& operator=(const ServerLink&) = delete;
  ~ServerLink() { writer().Retire(cipher_); }

  const Terms& terms() const { return terms_; }
  Rail& rail() const { return *rail_; }
  PacketWriter& writer() const { return rail_->writer; }
  uint32_t max_packet() const { return max_packet_; }  // Without the tag.
  // The largest reply that the session allows, that fits a packet, and that is best copied into it.
  uint32_t largest_copied_reply() const { return largest_copied_reply_; }
  PacketCipher* cipher() const { return cipher_.get(); }
  const SharedCipher& shared_cipher() const { return cipher_; }
  void SetCipher(SharedCipher cipher) { cipher_ = std::move(cipher); }

  void SetSendOptions(uint8_t options) { send_options_ = options; }
  // The highest sequence number that has arrived.
  uint64_t largest_received() const { return received_.largest(); }
  bool IsNext(uint64_t sequence) const { return received_.IsNext(sequence); }

  // These bracket the answers to one packet. BeginPacket returns false for a duplicate.
  bool BeginPacket(const wire::ClientHeader& header, const Route& from, const BurstTime& time);
  // The same for the next packet in order, from the link's own route.
  [[gnu::always_inline]] void BeginNextPacket(const wire::ClientHeader& header,
                                              const BurstTime& time) {
    received_.RecordNext();
    FollowNewest(header, time);
    BeginAnswers();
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
      WriteHeader(*packet);
      writer().RestampHold(draft_, arrived_at_);
    }
  }

  // Call after EndPacket, if that packet had a congestion mark.
  void ReportMark();

  // A packet with room for `bytes` more, or null if nothing can be sent now.
  [[gnu::always_inline]] TxPacket* Room(uint32_t bytes) {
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

  // Sends a packet of exactly `size` bytes and its tag, or with `in_run` two.
  void EchoPathProbe(uint32_t size, bool in_run);

  // Tells the client that the session is gone.
  // With `last_run`, it tells the client that no call of a higher number has run.
  void SendReset(std::optional<uint64_t> last_run);

  void WithdrawClaim() { rail_->credits.Withdraw(claim_); }

 private:
  [[gnu::always_inline]] void FollowNewest(const wire::ClientHeader& header,
                                           const BurstTime& time) {
    if (time.rail != rail_) [[unlikely]]
      MoveTo(*time.rail);
    if (header.max_packet != max_packet_ + rail_->tag_bytes) [[unlikely]]
      SetPacketSize(header.max_packet);
    arrived_at_ = time.earliest;
    rail_->credits.Update(claim_, (header.common.flags & wire::kWantsCredit) != 0, time.now);
  }
  void BeginAnswers() {
    answering_ = true;
    packets_left_ = wire::kMaxAnswerPackets;
  }

  [[gnu::always_inline]] void WriteHeader(TxPacket& packet) const {
    const uint32_t flags = (answering_ ? wire::kAckIsPartial : 0) | rail_->server_flags;
    const uint32_t share = rail_->credits.Share(claim_);
    wire::Store(packet.buffer.data,
                wire::ServerHeader{.common = {.type = wire::PacketType::kServerData,
                                              .flags = static_cast<uint8_t>(flags),
                                              .session = terms_.client_session,
                                              .token = terms_.token,
                                              .number = last_number_},
                                   .ack_bits = received_.bits(),
                                   .ack = static_cast<uint32_t>(received_.largest()),
                                   .grant = share == 0 ? uint16_t{0} : wire::ToCompact(share)});
  }

  TxPacket* Open();
  void SetPacketSize(uint32_t size);
  void MoveTo(Rail& rail);

  Terms terms_;
  Rail* rail_;
  SharedCipher cipher_;
  ReceiveWindow received_;
  Instant arrived_at_{};  // When the highest-numbered packet arrived.
  uint64_t last_number_;
  PacketWriter::DraftId draft_ = 0;
  cc::CreditBudget::Claim claim_;
  uint16_t max_packet_ = 0;
  uint16_t largest_copied_reply_ = 0;
  uint16_t packets_left_ = 0;
  const bool shares_packets_;
  bool answering_ = false;
  uint8_t send_options_;
};

}  // namespace flit::internal
