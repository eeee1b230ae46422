#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "flit/cc/credit_budget.h"
#include "flit/cc/rtt_estimator.h"
#include "flit/rpc/link/credits.h"
#include "flit/rpc/link/loss_recovery.h"
#include "flit/rpc/link/path_mtu.h"
#include "flit/rpc/link/rail.h"
#include "flit/rpc/link/receive_window.h"
#include "flit/rpc/link/throttle.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

// The client's end of one connection on one rail, below the level of calls: it numbers and logs
// packets, reads the server's acknowledgements, and knows how much may be sent. A reconnect makes a
// new one.
class ClientLink {
 public:
  struct Terms {
    uint32_t own_index;
    uint32_t session_rail;  // Which of the session's addresses the route leads to.
    Route route;
    wire::Parameters agreed;
    SharedCipher cipher;
    Instant lease_began;
    Duration first_rtt;  // Measured before this session had put anything into a queue.
  };

  ClientLink(Rail& rail, Terms terms, Instant now);
  ClientLink(const ClientLink&) = delete;
  ClientLink& operator=(const ClientLink&) = delete;
  ~ClientLink() { rail_.credits.Withdraw(pull_claim_); }

  // A link of the same connection, which starts with a ping.
  std::unique_ptr<ClientLink> MakeSpare(Rail& rail, uint32_t session_rail, const Route& route,
                                        Instant now) const;
  bool is_spare() const { return (flags_ & wire::kSpareRail) != 0; }
  // The server hears of it in a ping.
  void SetSpare(bool spare);
  uint32_t session_rail() const { return session_rail_; }
  Rail& rail() const { return rail_; }
  PacketWriter& writer() const { return rail_.writer; }

  bool agreed_on_rdma() const { return (agreed_.features & wire::kUsesRdma) != 0; }
  // As of this burst. The device would keep to no rate cap.
  bool AllowsRdma() const {
    return rail_.has_rdma && rate_cap_ >= cc::kUnlimitedRate && now_ >= rdma_rests_until_;
  }
  void RestRdmaUntil(Instant when) { rdma_rests_until_ = when; }
  void CountBytes(uint32_t bytes) { bytes_moved_ += bytes; }
  uint64_t bytes_moved() const { return bytes_moved_; }

  const wire::Parameters& agreed() const { return agreed_; }
  PacketCipher* cipher() const { return cipher_.get(); }
  // Without the tag, and with it.
  uint32_t max_packet() const { return path_.room(); }
  uint32_t max_datagram() const { return path_.size(); }
  Credits& credits() { return credits_; }
  const Credits& credits() const { return credits_; }
  Throttle& throttle() { return throttle_; }
  const Throttle& throttle() const { return throttle_; }
  const cc::RttEstimator& rtt() const { return rtt_; }

  // Sending. Everything between BeginBurst and EndBurst is stamped with one time.

  // `unfinished_calls` are those of the whole endpoint, which share its receive budget.
  void BeginBurst(Instant now, double rate_cap, uint32_t unfinished_calls) {
    unfinished_calls_ = unfinished_calls;
    throttle_.BeginBurst(now, rate_cap);
    now_ = now;
    rate_cap_ = rate_cap;
    blocked_ = false;
  }

  // A packet with room for a frame of `bytes`, or null if the device is backed up.
  TxPacket* Room(uint32_t bytes) {
    if (draft_ != nullptr && frames_left_ != 0 &&
        PacketWriter::HasRoom(*draft_, bytes, path_.room())) [[likely]] {
      --frames_left_;
      return draft_;
    }
    return Open(SentPacket::Cargo::kNone);
  }

  // These three are about the packet that Room last gave.
  uint64_t packet_number() const { return log_.latest(); }
  void RecordCall(uint32_t bytes) {
    log_.back().call_bytes += bytes;
    credits_.SpendOnCall(bytes);
  }
  // Ends the packet: it has room in the log for one cargo.
  void RecordCargo(SentPacket::Cargo cargo, wire::CallRef call = {}, uint32_t part = 0,
                   Range range = {});

  void SetWantsCredit(bool wants) {
    if (wants != ((flags_ & wire::kWantsCredit) != 0)) [[unlikely]]
      ToggleWantsCredit();
  }
  // Queued calls that cannot start yet, and so need no share of the receive budget.
  void SetCallsHeldBack(uint32_t calls) { calls_held_back_ = calls; }
  uint32_t receive_budget() const { return rail_.credits.total(); }
  uint32_t PullWindow();
  // There is nothing more to pull. The claim on the budget lasts until what was pulled has come.
  void OnNothingToPull() {
    if (!credits_.pulling()) rail_.credits.Withdraw(pull_claim_);
  }

  // Adds a path probe or a ping if one is due. Returns false if the device held something up.
  bool EndBurst() {
    if (ping_due_ || path_.ProbeDue(now_) != 0) [[unlikely]]
      SendProbes();
    draft_ = nullptr;
    return !blocked_;
  }

  // The proof goes in a ping. If that is lost, the next packet brings the challenge again.
  void AnswerChallenge(uint64_t challenge) {
    challenge_ = challenge;
    ping_due_ = true;
  }

  void SendClose();
  void WantLargerPackets();
  void SendPathProbeIfDue();

  // Receiving.

  ReceiveWindow::Arrival Record(uint64_t number, uint32_t bytes) {
    const ReceiveWindow::Arrival arrival = received_.Record(wire::SequenceOf(number));
    if (arrival != ReceiveWindow::Arrival::kDuplicate) throttle_.control().OnPacketReceived(bytes);
    return arrival;
  }
  void OnPathEcho(uint32_t size) { path_.OnEcho(size + rail_.tag_bytes); }
  // A server packet is missing.
  void OnGap() { path_.OnLoss(); }

  // Takes the newest packet's acknowledgement. Calls `resolved(number, packet, lost)` for each
  // packet whose fate it settles, which returns how many packets of data were lost.
  template <typename Resolved>
  void OnAck(const wire::ServerHeader& header, const BurstTime& time, Resolved resolved) {
    credits_.OnGrant(std::min<uint64_t>(wire::FromCompact(header.grant), Credits::kLargestGrant));
    if (AckCallsInOrder(header, time)) [[likely]]
      return;
    const uint64_t ack = log_.Expand(header.ack);
    if (ack == 0) return;
    const bool newest = ack > acked_;
    if (newest) {
      acked_ = ack;
      server_heard_at_ = log_.at(ack).sent_at;
    }
    const bool partial = (header.common.flags & wire::kAckIsPartial) != 0;
    bool data = false;
    log_.Resolve(partial ? ack - 1 : ack, ack, header.ack_bits,
                 [&](uint64_t number, const SentPacket& packet, bool lost) {
                   credits_.Return(packet);
                   data |= packet.cargo != SentPacket::Cargo::kPing;
                   if (packet.cargo == SentPacket::Cargo::kPathProbe) [[unlikely]] {
                     path_.OnProbeResolved(time.now);
                   } else if (const uint32_t again = resolved(number, packet, lost)) [[unlikely]] {
                     path_.OnLoss();
                     throttle_.control().OnLoss(again);
                   } else if (!lost) {
                     credits_.OnDelivered(packet.call_bytes + packet.cargo_credit());
                     throttle_.control().OnSentPacketArrived(packet.request_bytes());
                   }
                 });
    if (newest) Measure(header, time);
    timer_.OnAnswer(time.now, data);
  }

  // Takes every unresolved packet for lost, and none of that for congestion.
  template <typename Lost>
  void Abandon(Instant now, Lost lost) {
    log_.Resolve(log_.latest(), log_.latest(), 0,
                 [&](uint64_t number, const SentPacket& packet, bool /*lost*/) {
                   credits_.Return(packet);
                   packet.cargo == SentPacket::Cargo::kPathProbe ? path_.OnProbeResolved(now)
                                                                 : lost(number, packet);
                 });
    OnNothingToPull();
  }
  // For a path that has come back, and may be another.
  void ForgetCongestion(Instant now);

  uint64_t acked() const { return acked_; }
  bool acked_none() const { return wire::SequenceOf(acked_) == 0; }
  size_t unresolved_packets() const { return log_.size(); }
  bool has_probe_to_send(Instant now) { return path_.ProbeDue(now) != 0; }

  // Timing.

  bool awaits_answer() const { return !log_.empty() || ping_due_; }
  Instant loss_timer_due() const { return timer_.Due(rtt_); }
  Instant earliest_loss_timer() const { return timer_.Earliest(); }
  void OnLossTimer(Instant now) {
    timer_.OnExpiry(now, rtt_, awaits_answer());
    ping_due_ = true;
  }
  const Route& route() const { return route_; }
  Duration silence() const { return timer_.silence(); }
  int misses() const { return timer_.misses(); }

  // The server may have forgotten the session, in which case a call sent on it would have to fail
  // as "may have run".
  bool LeaseIsInDoubt(Instant now) const { return now - server_heard_at_ > half_lease_; }
  Instant server_heard_at() const { return server_heard_at_; }

  void Shrink() { log_.Shrink(); }

 private:
  // What OnAck comes to for the usual acknowledgement of small calls. Returns false for any other.
  bool AckCallsInOrder(const wire::ServerHeader& header, const BurstTime& time) {
    const SentPacket* packet = log_.OldestIfCalls(header.ack);
    if (packet == nullptr || (header.common.flags & wire::kAckIsPartial) != 0 ||
        (header.ack_bits & 1) == 0 || acked_ + log_.size() > log_.latest()) {
      return false;
    }
    server_heard_at_ = packet->sent_at;
    credits_.ReturnCalls(packet->call_bytes);
    credits_.OnDelivered(packet->call_bytes);
    throttle_.control().OnSentPacketArrived(packet->call_bytes);
    acked_ = log_.ForgetOldest();
    Measure(header, time);
    timer_.OnAnswer(time.now, /*to_data=*/true);
    return true;
  }

  TxPacket* Open(SentPacket::Cargo cargo);
  uint16_t ReplyGrant() const;
  void ToggleWantsCredit();
  void SendProbes();
  void Measure(const wire::ServerHeader& header, const BurstTime& time);

  Rail& rail_;
  const Route route_;
  const wire::Parameters agreed_;
  const SharedCipher cipher_;
  const uint32_t own_index_;
  const uint32_t session_rail_;
  const Duration first_rtt_;
  const Duration half_lease_;

  Instant now_{};
  TxPacket* draft_ = nullptr;
  uint32_t frames_left_ = 0;
  uint32_t unfinished_calls_ = 0;
  uint32_t calls_held_back_ = 0;
  bool blocked_ = false;
  bool ping_due_ = false;
  uint8_t flags_ = 0;  // Of its packets.
  double rate_cap_ = cc::kUnlimitedRate;

  SentLog log_;
  uint64_t acked_ = log_.latest();
  Instant server_heard_at_;  // When the latest acknowledged packet left.
  ReceiveWindow received_;
  Credits credits_;
  cc::CreditBudget::Claim pull_claim_;
  cc::RttEstimator rtt_;
  LossTimer timer_;
  PathMtu path_;
  Throttle throttle_;
  Instant rdma_rests_until_{};
  uint64_t bytes_moved_ = 0;
  std::optional<uint64_t> challenge_;
};

}  // namespace flit::internal
