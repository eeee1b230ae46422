#include "flit/rpc/client/client_session.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"
#include "flit/rpc/client/small_calls.h"
#include "flit/rpc/client/watchdog.h"

namespace flit::internal {
namespace {

using Arrival = ReceiveWindow::Arrival;

}  // namespace

ClientSession::ClientSession(ObjectPool<ClientSession>& home, ClientContext& client,
                             std::string address)
    : client_(client),
      calls_(client, *this, stats_),
      rate_cap_(client.options.congestion.session_limit_bits_per_s / 8),
      connector_(client, index(), std::move(address)),
      home_(home) {
  connector_.Begin();
  client_.MarkReady(*this);
}

SessionStats ClientSession::stats() const {
  SessionStats stats = {.credit_stalls = stats_.credit_stalls,
                        .retransmits = stats_.retransmits,
                        .reconnects = stats_.reconnects};
  stats.calls_in_flight = calls_.in_flight();
  stats.backlog = calls_.queued();
  stats.rate_bits_per_s = BitsPerSecond(rate_cap_);
  if (!connected()) return stats;
  connection_->AddStats(stats, rate_cap_);
  stats.shared_memory = lead().is_near();
  if (why_not_near_ != nullptr) stats.why_not_shared_memory = why_not_near_;
  return stats;
}

void ClientSession::StartOrRefuse(ClientCall& call) {
  // Every call that has been through the interceptors has extras.
  if (client_.has_interceptors && call.extras == nullptr && !client_.AddContext(call, nullptr))
    return;
  const Limits& limits = client_.options.limits;
  if (!TakesContext(call.method) && call.method != kHealthMethod) {
    call.status = absl::InvalidArgumentError(absl::StrCat("method ", call.method, " is reserved"));
  } else if (call.request.size() > limits.max_message_bytes) {
    call.status = absl::InvalidArgumentError(
        absl::StrCat("the request of ", call.request.size(),
                     " bytes is past the max_message_bytes of ", limits.max_message_bytes));
  } else if (state_ == SessionState::kClosed) {
    call.status = closed_because_;
  } else if (calls_.queued() < limits.max_queued_calls ||
             (call.extras != nullptr && call.extras->opens_stream)) {
    calls_.Enqueue(call);
    return client_.MarkReadyForCalls(*this);
  } else {
    call.status = absl::ResourceExhaustedError(
        absl::StrCat("the session is at its max_queued_calls of ", limits.max_queued_calls,
                     "; retry after a call completes"));
  }
  call.status = NotRun(std::move(call.status));
  client_.failed.PushBack(call);
}

void ClientSession::StartExchange(ClientCall& call) {
  call.waits_for_ready = true;
  calls_.EnqueueExchange(call);
  client_.MarkReadyForCalls(*this);
}

void ClientSession::SetHasStreams(bool has_streams) {
  constexpr uint32_t kSlotsForExchanges = 2;
  has_streams_ = has_streams;
  if (!connected()) return;
  calls_.ReserveSlotsForExchanges(
      has_streams ? std::min(kSlotsForExchanges, lead().agreed().window / 2) : 0);
  if (!has_streams && calls_.queued() != 0) client_.MarkReady(*this);
}

void ClientSession::PingIfQuietSince(Instant then) {
  if (!connected() || lead().server_heard_at() > then || lead().awaits_answer()) return;
  lead().RestartLossTimer(client_.clock.Now());
  lead().Ping();
  client_.MarkReady(*this);
}

bool ClientSession::Cancel(ClientCall& call) {
  if (call.owner != &calls_) return false;
  calls_.Cancel(call);
  if (calls_.queued() == 0) idle_check_began_ = kNever;
  CountStuckCalls();
  return true;
}

void ClientSession::SetRateCap(double bytes_per_s) {
  const bool raised = std::exchange(rate_cap_, bytes_per_s) < bytes_per_s;
  if (!connected()) return;
  calls_.OnRailsChanged();
  if (!raised) return;
  lead().throttle().ForgetDepartures();
  client_.MarkReady(*this);
}

[[gnu::always_inline]] inline void ClientSession::JoinRecentSenders(Instant now) {
  if (recent_) [[likely]]
    return;
  recent_ = true;
  client_.recent.Add(ObjectPool<ClientSession>::IdOf(this), now);
}

void ClientSession::Review(Instant now) {
  recent_ = false;
  if (state_ == SessionState::kClosed) return;
  calls_.ForgetDeadlinesIfIdle();
  if (routine && connection_->first().has_path_probe_to_send(now)) client_.MarkReady(*this);
  const bool is_busy = routine && calls_.in_flight() != 0 &&
                       std::min(connection_->first().earliest_loss_timer(),
                                calls_.earliest_deadline()) >= now + client_.recent.delay();
  is_busy ? JoinRecentSenders(now) : ArmTimer();
}

void ClientSession::FindOutIfRoutine(Instant now) {
  routine = connected() && outage_ == nullptr && connection_->rails() == nullptr &&
            !key_change_.requested() && connector_.due() == kNever && !scheduled() &&
            calls_.IsRoutine() && lead().IsRoutine(now);
}

void ClientSession::OnData(wire::Packet packet, const RxPacket& received, const BurstTime& time) {
  const auto header = packet.header<wire::ServerHeader>();
  if (!routine || Seldom(header.common.token != connection_->token()) ||
      Seldom((header.common.flags & (wire::kDraining | wire::kSawMark)) != 0) ||
      Seldom(received.marked) || !connection_->first().IsNext(header.common.number)) [[unlikely]] {
    return OnUnusualData(packet, received, time);
  }
  ClientLink& link = connection_->first();
  link.RecordNext(packet.size());
  calls_.OnFrames</*kPaced=*/false>(packet, link, time.now);
  // A callback may have ended the routine.
  if (!routine || !link.AckCallsInOrder(packet.header<wire::ServerHeader>(), time)) [[unlikely]]
    return AfterFrames(packet, link, /*overtaken=*/0, time);
  if (!link.throttle().control().unlimited()) [[unlikely]]
    routine = false;
  JoinRecentSenders(time.now);
}

void ClientSession::OnUnusualData(wire::Packet packet, const RxPacket& received,
                                  const BurstTime& time) {
  const auto header = packet.header<wire::ServerHeader>();
  DropStats& drops = client_.stats.drops;
  if (!connected() || header.common.token != connection_->token()) [[unlikely]] {
    ++drops.unknown_session;
    return;
  }
  ClientLink* link = connection_->LinkOf(header.common.number);
  if (link == nullptr) [[unlikely]] {
    ++drops.malformed;
    return;
  }
  routine = false;
  Resequencer& resequencer = client_.resequencer;
  Resequencer::Decision order;
  if (!link->NeedsNoResequencing(header.common.number)) [[unlikely]] {
    order = resequencer.Admit(header.common, link->largest_received(), link->patience(), received,
                              time);
    link->SetAwaitsOvertaken(order.has_waiting);
    link->throttle().control().SetJitter(order.patience);
  }
  if (!order.kept) Handle(packet, *link, received.marked, time);
  if (order.has_waiting) resequencer.Release(header.common, time.now);
}

void ClientSession::Handle(wire::Packet packet, ClientLink& link, bool marked,
                           const BurstTime& time) {
  const auto header = packet.header();
  const auto overtaken =
      static_cast<int64_t>(wire::SequenceOf(header.number) - link.largest_received() - 1);
  if (link.Record(header.number, packet.size()) == Arrival::kDuplicate) [[unlikely]] {
    ++client_.stats.drops.duplicate;
    return;
  }
  if (marked || (header.flags & wire::kSawMark) != 0) [[unlikely]] {
    ++client_.stats.congestion_marks;
    link.OnMark(/*inbound=*/(header.flags & wire::kSawMark) == 0, packet.size());
  }
  // A data packet proves that the server has the session, so stop asking whether it was lost.
  connector_.End();
  calls_.OnFrames</*kPaced=*/true>(packet, link, time.now);
  AfterFrames(packet, link, overtaken, time);
}

void ClientSession::AfterFrames(wire::Packet packet, ClientLink& link, int64_t overtaken,
                                const BurstTime& time) {
  const auto header = packet.header<wire::ServerHeader>();
  if (!connected()) [[unlikely]]
    return;

  if (overtaken >= 0) [[likely]] {
    const bool avoided_offload = link.avoids_offload();
    link.OnAck(header, time, [&](uint64_t number, const SentPacket& sent, bool lost) {
      return calls_.OnResolved(number, sent, lost, time.now);
    });
    if (link.avoids_offload() && !avoided_offload) [[unlikely]] {
      client_.log.Write(LogLevel::kWarning,
                        "the path to " + address() +
                            " drops segmentation-offloaded packets, so each is now sent alone",
                        time.now);
    }
  } else {
    link.throttle().control().OnFalseLoss(time.now);
  }
  if (connection_->rails() != nullptr) [[unlikely]]
    connection_->rails()->OnAnswer(link, time.now);
  if (!calls_.has_pieces_to_pull()) link.OnNothingToPull();
  if (overtaken > 0) [[unlikely]]
    link.OnLoss(std::min<int64_t>(calls_.OnGap(link), overtaken), time.now);
  if (stuck_calls_ != 0) [[unlikely]]
    CountStuckCalls();
  if ((header.common.flags & wire::kDraining) != 0) [[unlikely]] {
    server_is_draining_ = true;
    calls_.Settle();
  }
  if (outage_ != nullptr && !link.has_bounced()) [[unlikely]]
    Enter(SessionState::kConnected);
  if (calls_.has_work() || link.has_path_probe_to_send(time.now)) {
    client_.MarkReady(*this);
  } else {
    FindOutIfRoutine(time.now);
    ArmTimer();
  }
}

// No reply is on its way from a silent server, so its calls need no share of the receive budget.
void ClientSession::CountStuckCalls() {
  const bool is_silent = !connected() || lead().misses() != 0;
  const uint32_t stuck = is_silent ? calls_.queued() + calls_.in_flight() : 0;
  client_.stuck_calls = client_.stuck_calls - std::exchange(stuck_calls_, stuck) + stuck;
}

void ClientSession::Transmit(uint16_t reply_grant, Instant now) {
  if (!routine || connection_->first().HasBeenIdle(now) ||
      !calls_.TransmitRoutinely(connection_->first(), reply_grant, now)) [[unlikely]]
    return TransmitAnything(now);
  Leave();
  JoinRecentSenders(now);
  if (calls_.earliest_deadline() < now + client_.recent.delay()) [[unlikely]]
    ArmTimer();
}

void ClientSession::TransmitAnything(Instant now) {
  ClientCalls::Hold hold = ClientCalls::Hold::kNothing;
  if (connected() && (lead().HasBeenIdle(now) || key_change_.requested() || outage_ != nullptr ||
                      must_check_rails_)) [[unlikely]] {
    hold = ConsiderHolding(now);
  }
  if (hold == ClientCalls::Hold::kNothing) idle_check_began_ = kNever;
  if (connected()) [[likely]] {
    const Connection::Sent sent =
        connection_->Transmit(calls_, client_.AwaitedCalls(), rate_cap_, hold, now);
    Unlink();
    if (!sent.all) [[unlikely]] {
      client_.blocked.PushBack(*this);
    } else if (calls_.has_other_work() && hold != ClientCalls::Hold::kAllData) [[unlikely]] {
      client_.MarkReady(*this);
    }
    if (sent.wake_at != kNever) [[unlikely]]
      client_.wheel.Schedule(*this, sent.wake_at, now);
  } else {
    Connect(now);
    Unlink();
  }
  if (calls_.queued() != 0) [[unlikely]]
    calls_.StartBacklogTimeouts(now);
  CountStuckCalls();
  FindOutIfRoutine(now);
  // A busy session's timer is nearly always set early enough.
  const bool armed = connected() && connection_->rails() == nullptr && calls_.in_flight() != 0 &&
                     due() <= std::min(calls_.earliest_deadline(), lead().earliest_loss_timer());
  if (!armed) ArmTimer();
}

void ClientSession::OnTimer(Instant now) {
  if (abandoned_) return home_.Delete(this);
  calls_.ForgetDeadlinesIfIdle();
  if (now >= calls_.earliest_deadline()) {
    calls_.ExpireDeadlines(now, connector_.WithDetails(absl::DeadlineExceededError(
                                    (connected() ? "no reply from " : "could not connect to ") +
                                    address() + " by the deadline")));
  }
  if (calls_.queued() == 0) idle_check_began_ = kNever;
  if (outage_ != nullptr && now >= outage_->check_ends())
    GiveUp(absl::Status(outage_->cause()), Evidence::kSilence, now);
  if (connected()) CheckConnection(now);
  CountStuckCalls();
  if (now >= connector_.due()) client_.MarkReady(*this);
  // A handshake that is due arms the timer when it transmits.
  if (!linked() || connected()) ArmTimer();
}

void ClientSession::ArmTimer() {
  const Instant next =
      connected() ? Watchdog(*connection_, calls_, *this).NextCheck() : connector_.due();
  client_.timers.WakeBy(*this, std::min({next, calls_.earliest_deadline(),
                                         outage_ == nullptr ? kNever : outage_->check_ends()}));
}

}  // namespace flit::internal
