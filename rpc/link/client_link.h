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

  // What a small call touches lies within this many bytes of the start.
  static constexpr size_t kBytesForSmallCall = 576;

  ClientLink(Rail& rail, Terms terms, Instant now);
  ClientLink(const ClientLink&) = delete;
  ClientLink& operator=(const ClientLink&) = delete;
  ~ClientLink() {
    rail_.credits.Withdraw(pull_claim_);
    rail_.writer.Retire(cipher_);
  }

  // Makes a spare link of this connection on another rail. Its first packet is a ping.
  std::unique_ptr<ClientLink> MakeSpare(Rail& rail, uint32_t session_rail, const Route& route,
                                        Instant now) const;
  bool is_spare() const { return (header_.common.flags & wire::kSpareRail) != 0; }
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

  uint64_t token() const { return header_.common.token; }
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

  // How long an answer may take from a server that is busy.
  Duration SlowRoundTrip(Instant now) const {
    const bool is_recent = now - paused_at_ < 4 * paused_rtt_;
    return std::max(rtt_.Timeout(), is_recent ? paused_rtt_ : Duration());
  }

  // Whether packets may leave at once, and share one reading of the clock.
  bool unpaced() const { return throttle_.unpaced() && rail_.shortcuts.batched_timestamps; }
  // Whether whole calls can be sent without BeginBurst and EndBurst: nothing paces the link, and it
  // has nothing of its own to send.
  bool IsRoutine(Instant now) {
    return RelaxLossTimer() && unpaced() && !ping_due_ && !awaits_overtaken_ &&
           timer_.misses() == 0 &&
           (header_.common.flags & (wire::kWantsCredit | wire::kSpareRail)) == 0 &&
           !credits_.pulling() && path_.ProbeDue(now) == 0;
  }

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

  // A request of this size or more is past the session's limit, or is best sent from where it lies.
  uint32_t too_large_to_copy() const { return too_large_to_copy_; }
  // The most whole calls for one packet, and the most bytes of them that it and the credit allow.
  uint32_t calls_per_packet() const { return rail_.frames_per_packet; }
  uint32_t RoomForCalls() const {
    return std::min<uint32_t>(path_.room() - sizeof(wire::ClientHeader), credits_.LeftForCalls());
  }
  // Starts and logs a packet; null if the device is backed up. Follow it with RecordCalls.
  [[gnu::always_inline]] TxPacket* OpenForCalls(Instant now, uint16_t reply_grant) {
    return OpenAt(now, SentPacket::Cargo::kNone, reply_grant);
  }
  // The reply grant for the packets of the present burst.
  uint16_t reply_grant() const {
    return rail_.ReplyGrant(unfinished_calls_ - std::min(calls_held_back_, unfinished_calls_));
  }
  // Lets Room go on filling the packet of OpenForCalls, which has `frames` so far.
  void KeepPacketOpen(uint32_t frames) {
    draft_ = writer().Find(writer().latest());
    frames_left_ = calls_per_packet() - frames;
  }
  bool has_open_packet() const { return draft_ != nullptr && frames_left_ != 0; }

  // These three are about the latest packet.
  uint64_t packet_number() const { return log_.latest(); }
  void RecordCalls(uint32_t bytes) {
    credits_.SpendOnCall(bytes);
    NotePacketSize(log_.back().call_bytes += bytes);
  }
  // Logs what the packet carries and closes it, since its log entry has room for only one cargo.
  void RecordCargo(SentPacket::Cargo cargo, wire::CallRef call = {}, uint32_t part = 0,
                   Range range = {});

  void SetWantsCredit(bool wants) {
    if (wants != wants_credit()) [[unlikely]]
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

  void SendClose(uint8_t flags = 0);
  // Starts the search for a larger MTU, unless that has been done.
  void WantLargerPackets();
  void SendPathProbeIfDue();

  // Receiving.

  bool IsNext(uint64_t number) const { return received_.IsNext(wire::SequenceOf(number)); }
  bool NeedsNoResequencing(uint64_t number) const { return IsNext(number) && !awaits_overtaken_; }
  uint64_t largest_received() const { return received_.largest(); }
  // How long either end may wait for a packet that has been overtaken.
  Duration patience() const { return wire::DecodePatience(header_.common.flags); }
  void SetAwaitsOvertaken(bool awaits) { awaits_overtaken_ = awaits; }
  [[gnu::always_inline]] void RecordNext(uint32_t bytes) {
    received_.RecordNext();
    CountReceived(bytes);
  }
  ReceiveWindow::Arrival Record(uint64_t number, uint32_t bytes) {
    const ReceiveWindow::Arrival arrival = received_.Record(wire::SequenceOf(number));
    if (arrival != ReceiveWindow::Arrival::kDuplicate) CountReceived(bytes);
    return arrival;
  }
  void OnPathEcho(uint32_t size) { path_.OnEcho(size + rail_.tag_bytes); }
  // A mark on a bare acknowledgement is about a queue that this session hardly adds to.
  void OnMark(bool inbound, size_t packet_bytes) {
    if (controls_congestion_ && (!inbound || packet_bytes > sizeof(wire::ServerHeader)))
      throttle_.control().OnMark();
  }
  bool avoids_offload() const { return (header_.common.flags & wire::kNoOffload) != 0; }
  // Call when a packet in either direction is missing. `data_losses` count as congestion.
  void OnLoss(uint32_t data_losses, Instant now);

  // Reads the acknowledgement in the newest server packet, which is how losses are found. Calls
  // `resolved(number, packet, lost)` for each sent packet now known to have arrived or been lost.
  // That callback (ClientCalls::OnResolved) queues resends and returns the count of data losses.
  template <typename Resolved>
  void OnAck(const wire::ServerHeader& header, const BurstTime& time, Resolved resolved) {
    if (AckCallsInOrder(header, time)) [[likely]]
      return;
    TakeGrant(header);
    const uint64_t ack = log_.Expand(header.ack);
    if (ack == 0) return;
    const bool newest = ack > acked_;
    if (newest) {
      acked_ = ack;
      server_heard_at_ = log_.at(ack).sent_at;
    }
    if (ack - taken_for_lost_ < 64 && (header.ack_bits >> (ack - taken_for_lost_) & 1) != 0)
        [[unlikely]] {
      taken_for_lost_ = kNoPacket;
      throttle_.control().OnFalseLoss(time.now);
    }
    const bool partial = (header.common.flags & wire::kAckIsPartial) != 0;
    const uint32_t size_before = path_.size();
    bool data = false;
    std::optional<Throttle::Lane> answered;
    log_.Resolve(partial ? ack - 1 : ack, ack, header.ack_bits,
                 [&](uint64_t number, const SentPacket& packet, bool lost) {
                   credits_.Return(packet);
                   data |= packet.cargo != SentPacket::Cargo::kPing;
                   if (packet.cargo == SentPacket::Cargo::kPathProbe) [[unlikely]] {
                     path_.OnProbeResolved(time.now);
                   } else if (const uint32_t again = resolved(number, packet, lost)) [[unlikely]] {
                     OnLoss(again, time.now);
                     if (lost) taken_for_lost_ = number;
                   } else if (!lost) {
                     credits_.OnDelivered(packet.call_bytes + packet.cargo_credit());
                     throttle_.control().OnSentPacketArrived(packet.request_bytes());
                     if (packet.cargo == SentPacket::Cargo::kPiece)
                       answered = Throttle::Lane::kPieces;
                     if (packet.cargo == SentPacket::Cargo::kPull)
                       answered = Throttle::Lane::kPulls;
                   }
                 });
    if (newest) Measure(header, time, server_heard_at_);
    if (answered)
      throttle_.PauseAfter(*answered, DelayOf(header, time, server_heard_at_), time.now);
    timer_.OnAnswer(time.now, data);
    if (path_.size() < size_before || path_.drops_runs() != avoids_offload()) [[unlikely]]
      OnPathChanged(time.now);
  }

  // OnAck for an in-order acknowledgement of small calls. Returns false, having done nothing, for
  // any other.
  [[gnu::always_inline]] bool AckCallsInOrder(const wire::ServerHeader& header,
                                              const BurstTime& time) {
    const SentPacket* packet = log_.OldestIfCalls(header.ack);
    if (packet == nullptr || (header.common.flags & wire::kAckIsPartial) != 0 ||
        (header.ack_bits & 1) == 0 || acked_ + log_.size() > log_.latest()) [[unlikely]] {
      return false;
    }
    const Instant sent_at = server_heard_at_ = packet->sent_at;
    const uint32_t bytes = packet->call_bytes;
    TakeGrant(header);
    credits_.ReturnCalls(bytes);
    credits_.OnDelivered(bytes);
    throttle_.control().OnSentPacketArrived(bytes);
    acked_ = log_.ForgetOldest();
    timer_.OnAnswer(time.now, /*to_data=*/true);
    Measure(header, time, sent_at);
    return true;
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
    RelaxLossTimer();
    ping_due_ = true;
  }
  void RestartLossTimer(Instant now) { timer_.Restart(now); }
  // Sends a ping with the next burst.
  void Ping() { ping_due_ = true; }
  // Notes a report that the packet met a closed port. Returns false unless it awaits an answer.
  bool OnBounce(uint64_t number, Instant now);
  // Whether a packet has bounced, and no later one has been answered.
  bool has_bounced() const { return bounced_ > acked_; }
  bool is_near() const { return rail_.IsNear(route_); }
  const Route& route() const { return route_; }
  // Only for a link that has never been answered.
  void Reroute(const Route& route) { route_ = route; }
  Duration silence() const { return timer_.silence(); }
  int misses() const { return timer_.misses(); }

  // Whether the server may have expired the session. A call sent on an expired session would have
  // to fail as "may have run".
  bool LeaseIsInDoubt(Instant now) const { return now - server_heard_at_ > half_lease_; }
  // Whether the server has been quiet for so long that it may have restarted. Implied by the above.
  bool HasBeenIdle(Instant now) const { return now - server_heard_at_ > longest_idleness_; }
  Duration half_lease() const { return half_lease_; }
  Instant server_heard_at() const { return server_heard_at_; }

  void Shrink() { log_.Shrink(); }

 private:
  static constexpr uint64_t kNoPacket = UINT64_MAX / 2;
  // A grant reflects the server's load of the moment, so an idle session does not keep it.
  static constexpr Duration kGrantLifetime = std::chrono::milliseconds(2);
  // An RTT sample is ignored if either host held the packet this long, since it predicts nothing.
  static constexpr Duration kPause = std::chrono::milliseconds(5);

  bool wants_credit() const { return (header_.common.flags & wire::kWantsCredit) != 0; }

  [[gnu::always_inline]] TxPacket* OpenAt(Instant now, SentPacket::Cargo cargo,
                                          uint16_t reply_grant) {
    TxPacket* packet =
        rail_.writer.OpenBlank(route_, sizeof(wire::ClientHeader), kNever, cipher_, send_options_);
    if (packet == nullptr) [[unlikely]]
      return nullptr;
    if (cargo != SentPacket::Cargo::kPing) timer_.OnDataSent(now, !log_.empty());
    if (credits_.has_grant() && log_.empty()) [[unlikely]]
      DropGrantIfStale(now);
    SentPacket& sent = log_.Add(now);
    sent.cargo = cargo;

    const uint64_t number = log_.latest();
    const uint16_t max_packet = path_.size();
    std::byte* const at = packet->buffer.data;
    std::memcpy(at, &header_, sizeof(header_));
    wire::Store(at + offsetof(wire::Header, number), number);
    wire::Store(at + offsetof(wire::ClientHeader, max_packet), max_packet);
    wire::Store(at + offsetof(wire::ClientHeader, reply_grant), reply_grant);
    return packet;
  }

  // A session whose packets stay under half full would gain nothing from larger ones.
  void NotePacketSize(uint32_t bytes) {
    if (bytes > wire::kBasePacket / 2 && !path_.searching_begun()) [[unlikely]]
      WantLargerPackets();
  }

  void CountReceived(uint32_t bytes) {
    throttle_.control().OnPacketReceived(bytes);
    NotePacketSize(bytes);
  }

  void TakeGrant(const wire::ServerHeader& header) {
    credits_.OnGrant(header.grant == 0 ? 0
                                       : std::min<uint64_t>(wire::FromCompact(header.grant),
                                                            Credits::kLargestGrant));
  }

  // The round trip, less the time that it may have spent in either host.
  [[gnu::always_inline]] static Duration DelayOf(const wire::ServerHeader& header,
                                                 const BurstTime& time, Instant sent_at) {
    const Duration hold(wire::FromCompact(header.hold));
    return std::max(std::max(time.earliest, sent_at) - sent_at - hold, Duration::zero());
  }

  [[gnu::always_inline]] void Measure(const wire::ServerHeader& header, const BurstTime& time,
                                      Instant sent_at) {
    const Duration hold(wire::FromCompact(header.hold));
    const Duration unread = time.now - std::max(time.earliest, sent_at);
    const Duration rtt = time.now - sent_at;
    if (hold < kPause && unread < kPause) [[likely]] {
      rtt_.AddSample(rtt);
    } else {
      paused_rtt_ = rtt;
      paused_at_ = time.now;
    }
    if (!controls_congestion_) [[unlikely]]
      return;
    const Duration delay = DelayOf(header, time, sent_at);
    if (!throttle_.control().TakeIfQuiet(delay, rtt)) [[unlikely]]
      throttle_.control().OnSample({sent_at, delay, rtt, path_.size()}, time.now);
  }

  // Gives the loss timer its usual floor again, unless there has been a loss lately.
  bool RelaxLossTimer() {
    if (acked_ < lossy_until_) return false;
    timer_.SetFloor(rail_.properties.min_loss_timeout);
    return true;
  }

  void SetFlags(uint8_t mask, uint8_t flags) {
    header_.common.flags = (header_.common.flags & ~mask) | flags;
  }
  void UpdatePatience();
  void OnPathChanged(Instant now);
  TxPacket* Open(SentPacket::Cargo cargo);
  void DropGrantIfStale(Instant now);
  void ToggleWantsCredit();
  void SendPathProbeAndPing();

  // Every packet uses these, so they lie together.
  Rail& rail_;
  Route route_;
  wire::ClientHeader header_;  // The fields that are the same in each packet.
  const SharedCipher cipher_;
  const Duration longest_idleness_;
  const uint32_t too_large_to_copy_;
  uint8_t send_options_;
  const bool controls_congestion_;  // A ring has no queue that others share.
  SentLog log_;
  uint64_t acked_ = log_.latest();
  Instant server_heard_at_;  // When the latest acknowledged packet left.
  ReceiveWindow received_;
  Credits credits_;
  cc::RttEstimator rtt_;
  LossTimer timer_;
  PathMtu path_;
  const wire::Parameters agreed_;
  Throttle throttle_;

  // These are about the present burst.
  Instant now_{};
  TxPacket* draft_ = nullptr;
  uint32_t frames_left_ = 0;
  uint32_t unfinished_calls_ = 0;
  uint32_t calls_held_back_ = 0;
  bool blocked_ = false;
  double rate_cap_ = cc::kUnlimitedRate;

  bool ping_due_ = false;
  bool awaits_overtaken_ = false;
  uint64_t taken_for_lost_ = kNoPacket;  // The latest.
  uint64_t lossy_until_ = 0;             // A packet number.
  uint64_t bounced_ = 0;                 // The latest packet that came back from a closed port.
  const Duration half_lease_;
  const uint32_t session_rail_;
  const Duration first_rtt_;
  Duration paused_rtt_{};  // The latest that a pause kept out of `rtt_`.
  Instant paused_at_{};
  cc::CreditBudget::Claim pull_claim_;
  Instant rdma_rests_until_{};
  uint64_t bytes_moved_ = 0;
  std::optional<uint64_t> challenge_;
};

}  // namespace flit::internal
