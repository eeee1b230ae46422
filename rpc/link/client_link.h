// The client's end of a connection on one rail (network interface), below the level of calls. It
// numbers and logs packets, reads acknowledgements, and knows how much may be sent.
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

  // Makes a spare link of this connection on another rail. Its first packet is a ping.
  std::unique_ptr<ClientLink> MakeSpare(Rail& rail, uint32_t session_rail, const Route& route,
                                        Instant now) const;
  bool is_spare() const { return (flags_ & wire::kSpareRail) != 0; }
  // Makes this link a spare or the lead, and tells the server in a ping.
  void SetSpare(bool spare);
  uint32_t session_rail() const { return session_rail_; }
  Rail& rail() const { return rail_; }
  PacketWriter& writer() const { return rail_.writer; }

  bool agreed_on_rdma() const { return (agreed_.features & wire::kUsesRdma) != 0; }
  // Whether RDMA may be used in this burst. A rate cap forbids it, as the device would ignore it.
  bool AllowsRdma() const {
    return rail_.has_rdma && rate_cap_ >= cc::kUnlimitedRate && now_ >= rdma_rests_until_;
  }
  void RestRdmaUntil(Instant when) { rdma_rests_until_ = when; }
  void CountBytes(uint32_t bytes) { bytes_moved_ += bytes; }
  uint64_t bytes_moved() const { return bytes_moved_; }

  const wire::Parameters& agreed() const { return agreed_; }
  PacketCipher* cipher() const { return cipher_.get(); }
  // The packet size limit, without the authentication tag and with it.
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
  // Logs what the packet carries and closes it, since its log entry has room for only one cargo.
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
  // Gives up the link's share of the receive budget, once everything already pulled has arrived.
  void OnNothingToPull() {
    if (!credits_.pulling()) rail_.credits.Withdraw(pull_claim_);
  }

  // Adds a path probe or a ping if one is due. Returns false if the device held something up.
  bool EndBurst() {
    if (ping_due_ || path_.ProbeDue(now_) != 0) [[unlikely]]
      SendPathProbeAndPing();
    draft_ = nullptr;
    return !blocked_;
  }

  // Sends the proof in a ping. If that is lost, the server challenges the next packet again.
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
  // Call when a gap in the numbers shows that a server packet is missing.
  void NoteLossOnPath() { path_.OnLoss(); }

  // Reads the acknowledgement in the newest server packet, which is how losses are found. Calls
  // `resolved(number, packet, lost)` for each sent packet now known to have arrived or been lost.
  // That callback (ClientCalls::OnResolved) queues resends and returns the count of data losses.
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

  // Treats every unresolved packet as lost, without counting that as congestion.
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
  // Resets congestion state when a rail comes back, since its path may have changed.
  void ForgetCongestion(Instant now);

  uint64_t acked() const { return acked_; }
  bool acked_none() const { return wire::SequenceOf(acked_) == 0; }
  size_t unresolved_packets() const { return log_.size(); }
  bool has_path_probe_to_send(Instant now) { return path_.ProbeDue(now) != 0; }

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

  // Whether the server may have expired the session. A call sent on an expired session would have
  // to fail as "may have run".
  bool LeaseIsInDoubt(Instant now) const { return now - server_heard_at_ > half_lease_; }
  Instant server_heard_at() const { return server_heard_at_; }

  void Shrink() { log_.Shrink(); }

 private:
  // OnAck's fast path, for an in-order acknowledgement of small calls. Returns false for any other.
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
  void SendPathProbeAndPing();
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
  uint8_t flags_ = 0;  // Header::flags for this link's packets.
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
