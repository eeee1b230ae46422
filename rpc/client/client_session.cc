#include "flit/rpc/client/client_session.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "flit/rpc/client/not_run.h"
#include "flit/transport/address.h"

namespace flit::internal {
namespace {

using Arrival = ReceiveWindow::Arrival;
using wire::PacketType;

// Long enough that a caller who comes straight back pays no extra packet.
constexpr Duration kIdleBeforeSettling = std::chrono::milliseconds(50);

constexpr Duration kLongestWaitForPacer = std::chrono::milliseconds(10);

// Beyond what a loss or two explains.
constexpr Duration kSuspiciousSilence = std::chrono::milliseconds(20);

absl::Status SessionIsGone(const std::string& address) {
  return absl::UnavailableError(
      address + " no longer has the session: it has stopped, restarted or expired it");
}

absl::Status NoAnswer(const std::string& address, Duration waited) {
  return absl::UnavailableError(absl::StrCat("no answer from ", address, " for ",
                                             absl::FormatDuration(absl::FromChrono(waited))));
}

}  // namespace

ClientSession::ClientSession(ObjectPool<ClientSession>& home, ClientContext& client,
                             std::string address)
    : client_(client),
      rate_cap_(client.endpoint.options.congestion.session_limit_bits_per_s / 8),
      calls_(client, *this, stats_),
      home_(home),
      address_(std::move(address)) {
  if (address_.find(',') != std::string::npos) rail_addresses_ = SplitAddresses(address_);
  handshake_.emplace(client.endpoint, index());
  client_.MarkReady(*this);
}

SessionStats ClientSession::stats() const {
  SessionStats stats = stats_;
  stats.calls_in_flight = calls_.in_flight();
  stats.backlog = calls_.queued();
  const double rate = connected() ? link_->throttle().rate(rate_cap_) : rate_cap_;
  stats.rate_bits_per_s = BitsPerSecond(rate);
  if (connected()) {
    stats.rtt = link_->rtt().smoothed();
    stats.min_rtt = link_->rtt().minimum();
    stats.latest_rtt = link_->rtt().latest();
    stats.rtt_samples = link_->rtt().samples();
    stats.packet_bytes = link_->max_datagram();
    if (link_->cipher() != nullptr) stats.key = link_->cipher()->key().name;
    stats.credit_bytes = link_->credits().piece_window();
    stats.bytes_in_flight = link_->credits().in_flight();
    if (rails_ != nullptr) rails_->AddStats(stats, rate_cap_);
  }
  return stats;
}

void ClientSession::Refuse(ClientCall& call) {
  const Limits& limits = client_.endpoint.options.limits;
  if (call.method >= kFirstReservedMethod) {
    call.status = absl::InvalidArgumentError(absl::StrCat("method ", call.method, " is reserved"));
  } else if (call.request.size() > limits.max_message_bytes) {
    call.status = absl::InvalidArgumentError(
        absl::StrCat("the request of ", call.request.size(),
                     " bytes is past the max_message_bytes of ", limits.max_message_bytes));
  } else if (state_ == SessionState::kClosed) {
    call.status = closed_because_;
  } else {
    call.status = absl::ResourceExhaustedError(
        absl::StrCat("the session is at its max_queued_calls of ", limits.max_queued_calls,
                     "; retry after a call completes"));
  }
  call.status = NotRun(std::move(call.status));
  client_.failed.PushBack(call);
}

bool ClientSession::Cancel(ClientCall& call) {
  if (call.owner != &calls_) return false;
  calls_.Cancel(call);
  return true;
}

void ClientSession::SetRateCap(double bytes_per_s) {
  const bool raised = std::exchange(rate_cap_, bytes_per_s) < bytes_per_s;
  if (!connected()) return;
  calls_.OnRailsChanged();
  if (!raised) return;
  link_->throttle().ForgetDepartures();
  client_.MarkReady(*this);
}

void ClientSession::Close(const absl::Status& status) {
  if (state_ == SessionState::kClosed) return;
  // The link stays until the session is freed: a callback that it is running may be our caller.
  if (connected()) link_->SendClose();
  state_ = SessionState::kClosed;
  closed_because_ = status;
  handshake_.reset();
  calls_.FailAll(status);
  Unlink();
  client_.wheel.Remove(*this);
}

void ClientSession::Abandon() {
  Close(absl::CancelledError("the session was destroyed"));
  abandoned_ = true;
  client_.endpoint.timers.WakeBy(*this, Instant{});
}

void ClientSession::OnData(const wire::Packet& packet, const BurstTime& time) {
  const auto header = packet.header<wire::ServerHeader>();
  DropStats& drops = client_.endpoint.stats.drops;
  if (!connected() || header.common.token != link_->agreed().token) [[unlikely]] {
    ++drops.unknown_session;
    return;
  }
  ClientLink* link = link_;
  if (rails_ != nullptr) [[unlikely]] {
    link = rails_->Find(wire::RailOf(header.common.number));
    if (link == nullptr) {
      ++drops.malformed;
      return;
    }
  }
  const Arrival arrival = link->Record(header.common.number, packet.size());
  if (arrival == Arrival::kDuplicate) [[unlikely]] {
    ++drops.duplicate;
    return;
  }
  // The server has the session, whatever was claimed.
  if (handshake_) [[unlikely]]
    handshake_.reset();
  calls_.OnFrames(packet, *link, time.now);
  if (!connected()) [[unlikely]]
    return;

  if (arrival != Arrival::kLate) [[likely]] {
    link->OnAck(header, time, [&](uint64_t number, const SentPacket& sent, bool lost) {
      return calls_.OnResolved(number, sent, lost, time.now);
    });
  }
  if (rails_ != nullptr) [[unlikely]]
    rails_->OnAnswer(*link, time.now);
  if (!calls_.has_pieces_to_pull()) link->OnNothingToPull();
  if (arrival == Arrival::kAfterGap) [[unlikely]] {
    calls_.OnGap(*link);
    link->OnGap();
  }
  if ((header.common.flags & wire::kDraining) != 0) [[unlikely]]
    calls_.Settle();
  if (calls_.has_work() || link->has_probe_to_send(time.now)) {
    client_.MarkReady(*this);
  } else {
    ArmTimer();
  }
}

void ClientSession::OnControl(const wire::Packet& packet, Instant now) {
  const auto header = packet.header();
  if (header.type == PacketType::kReset && connected() && header.token == link_->agreed().token) {
    if ((header.flags & wire::kSealed) != 0) return Reconnect(SessionIsGone(address_));
    if (rails_ == nullptr || rails_->IsProven(wire::RailOf(header.number), now)) OnClaimOfLoss(now);
    return;
  }
  if (header.type == PacketType::kChallenge) return OnChallenge(header);
  if (header.type == PacketType::kReset || !handshake_ || !handshake_->Owns(header.token)) {
    ++client_.endpoint.stats.drops.unknown_session;
  } else if (header.type == PacketType::kCookie) {
    handshake_->OnCookie(header);
    connected() ? OnClaimOfLoss(now) : client_.MarkReady(*this);
  } else if (header.type == PacketType::kWelcome) {
    OnWelcome(packet, now);
  } else {
    handshake_->OnRefusal(header, address_);
    if (!connected() && handshake_->IsRefused()) GiveUp(handshake_->refusal(), now);
  }
}

// The server sees this client at a new address, and drops its packets until it has the proof.
void ClientSession::OnChallenge(const wire::Header& challenge) {
  ClientLink* link = nullptr;
  if (connected() && challenge.token == link_->agreed().token) {
    link = rails_ == nullptr ? link_ : rails_->Find(wire::RailOf(challenge.number));
  }
  if (link == nullptr || (link->agreed().features & wire::kProvesAddress) == 0) {
    ++client_.endpoint.stats.drops.unknown_session;
    return;
  }
  link->AnswerChallenge(challenge.number);
  client_.MarkReady(*this);
}

// A server that has lost a session has lost its cipher too, and so cannot prove that. A handshake
// can: it succeeds only if the claim is true. Each unanswered packet brings the claim again.
void ClientSession::OnClaimOfLoss(Instant now) {
  if (link_->cipher() == nullptr) return Reconnect(SessionIsGone(address_));
  if (!handshake_) handshake_.emplace(client_.endpoint, index(), link_->agreed());
  if (now >= handshake_->due()) handshake_->Attempt(addresses(), now).IgnoreError();
}

void ClientSession::OnWelcome(const wire::Packet& packet, Instant now) {
  std::optional<Handshake::Agreement> agreement = handshake_->Accept(packet);
  if (!agreement) return;
  if (connected()) {
    calls_.OnConnectionLost(SessionIsGone(address_));
    ++stats_.reconnects;
  }
  DropLinks();
  const Instant began = handshake_->first_sent_at();
  link_ = &first_link_.emplace(
      client_,
      ClientLink::Terms{index(), agreement->rail, agreement->route, agreement->parameters,
                        std::move(agreement->cipher), began, now - began},
      now);
  if (!rail_addresses_.empty()) {
    rails_ = std::make_unique<SessionRails>(client_, calls_, rail_addresses_, *link_);
  }
  handshake_.reset();
  key_change_ = {};
  state_ = SessionState::kConnected;
  client_.MarkReady(*this);
}

void ClientSession::DropLinks() {
  link_ = nullptr;
  rails_.reset();
  first_link_.reset();
}

void ClientSession::OnKeysChanged(const PresharedKey* newest) {
  if (state_ == SessionState::kClosed) return;
  client_.MarkReady(*this);
  // Its offers are of the former keys.
  handshake_.reset();
  if (!connected()) {
    handshake_.emplace(client_.endpoint, index());
  } else if (const PresharedKey& key = link_->cipher()->key(); key.removed) {
    link_->SendClose();
    Reconnect(absl::UnauthenticatedError("the session's key, " + key.name + ", was removed"));
  } else if (&key != newest) {
    key_change_.Request();
  }
}

ClientCalls::Hold ClientSession::ConsiderReconnecting(Instant now) {
  if (calls_.in_flight() == 0 && (calls_.queued() != 0 || key_change_.requested())) {
    link_->SendClose();
    Reconnect(absl::OkStatus());
    return ClientCalls::Hold::kNothing;
  }
  // With calls in flight, their next probe shows whether the session has survived.
  if (link_->LeaseIsInDoubt(now)) return ClientCalls::Hold::kAllData;
  if (key_change_.MayBeginHold(now)) key_change_.BeginHold(now, calls_.oldest_in_flight());
  const Instant hold_until = key_change_.hold_until();
  if (now >= hold_until) return ClientCalls::Hold::kNothing;
  client_.wheel.Schedule(*this, hold_until, now);
  return ClientCalls::Hold::kNewCalls;
}

void ClientSession::Transmit(Instant now) {
  ClientCalls::Hold hold = ClientCalls::Hold::kNothing;
  if (connected() && (link_->LeaseIsInDoubt(now) || key_change_.requested())) [[unlikely]] {
    hold = ConsiderReconnecting(now);
  }
  if (connected()) [[likely]] {
    link_->BeginBurst(now, rate_cap_);
    calls_.Transmit(*link_, rails_ == nullptr ? 1 : rails_->Usable(rate_cap_), now, hold);
    bool sent_all = link_->EndBurst();
    Instant wake = link_->throttle().wake_at();
    if (rails_ != nullptr) [[unlikely]] {
      sent_all &=
          rails_->TransmitOnSpares(now, rate_cap_, hold != ClientCalls::Hold::kAllData, wake);
    }
    Unlink();
    if (!sent_all) [[unlikely]] {
      client_.blocked.PushBack(*this);
    } else if (calls_.has_other_work() && hold != ClientCalls::Hold::kAllData) [[unlikely]] {
      client_.MarkReady(*this);
    }
    if (wake != kNever) [[unlikely]]
      client_.wheel.Schedule(*this, wake, now);
  } else {
    Connect(now);
    Unlink();
  }
  if (calls_.queued() != 0) [[unlikely]]
    calls_.StampBacklog(now);
  // A busy session's timer is nearly always set early enough.
  const bool armed = connected() && rails_ == nullptr && calls_.in_flight() != 0 &&
                     due() <= std::min(calls_.earliest_deadline(), link_->earliest_loss_timer());
  if (!armed) ArmTimer();
}

void ClientSession::Connect(Instant now) {
  if (state_ == SessionState::kClosed) return;
  if (state_ == SessionState::kUnreachable && calls_.queued() != 0) {
    state_ = SessionState::kConnecting;
    handshake_->Hurry();
  }
  if (now < handshake_->due()) return;
  const absl::Status status = handshake_->Attempt(addresses(), now);
  const Duration patience = client_.endpoint.options.peer_timeout;
  if (absl::IsInvalidArgument(status)) {
    Close(status);
  } else if (!status.ok()) {
    GiveUp(status, now);
  } else if (handshake_->IsRefused()) {
    GiveUp(handshake_->refusal(), now);
  } else if (handshake_->waited() >= patience) {
    GiveUp(NoAnswer(address_, patience), now);
  }
}

void ClientSession::Reconnect(const absl::Status& status) {
  calls_.OnConnectionLost(status);
  DropLinks();
  handshake_.emplace(client_.endpoint, index());
  state_ = SessionState::kConnecting;
  ++stats_.reconnects;
  client_.MarkReady(*this);
}

absl::Status ClientSession::WithRefusal(const absl::Status& status) const {
  if (!handshake_ || handshake_->refusal().ok()) return status;
  return {status.code(), absl::StrCat(status.message(), ": ", handshake_->refusal().message())};
}

// Fails the present calls. The handshake goes on, for later ones.
void ClientSession::GiveUp(const absl::Status& status, Instant now) {
  if (std::exchange(state_, SessionState::kUnreachable) == SessionState::kUnreachable) return;
  client_.endpoint.log.Write(LogLevel::kInfo, std::string(status.message()), now);
  calls_.FailAll(status);
}

void ClientSession::OnTimer(Instant now) {
  if (abandoned_) return home_.Delete(this);
  if (now >= calls_.earliest_deadline()) {
    calls_.ExpireDeadlines(now, WithRefusal(absl::DeadlineExceededError(
                                    (connected() ? "no reply from " : "could not connect to ") +
                                    address_ + " by the deadline")));
  }
  if (connected()) CheckLink(now);
  if (handshake_ && now >= handshake_->due()) client_.MarkReady(*this);
  // A handshake that is due arms the timer when it transmits.
  if (!linked() || connected()) ArmTimer();
}

void ClientSession::CheckLink(Instant now) {
  if (rails_ != nullptr && rails_->CheckSpares(now, is_waiting())) client_.MarkReady(*this);
  if (is_waiting()) {
    if (now < ProbeDue()) return;
    link_->OnLossTimer(now);
    ++client_.endpoint.stats.loss_timeouts;
    client_.MarkReady(*this);
    if (rails_ != nullptr && rails_->ReplaceLeadIfDead(now)) {
      link_ = &rails_->lead();
      return;
    }
    if (link_->silence() >= kSuspiciousSilence &&
        link_->rail().transport.WasReplaced(addresses()[link_->session_rail()], link_->route())) {
      OnClaimOfLoss(now);
      if (!connected()) return;
    }
    const Duration patience = client_.endpoint.options.peer_timeout;
    if (link_->silence() < patience) return;
    const absl::Status status = WithRefusal(NoAnswer(address_, patience));
    link_->SendClose();
    Reconnect(status);
    GiveUp(status, now);
  } else if (calls_.unsettled() && now >= link_->server_heard_at() + kIdleBeforeSettling) {
    calls_.Settle();
    link_->Shrink();
    client_.MarkReady(*this);
  }
}

// A paced session's next packet does as well as a ping, unless that is far off.
Instant ClientSession::ProbeDue() const {
  const Instant due = link_->loss_timer_due();
  return scheduled() && !link_->awaits_answer() ? due + kLongestWaitForPacer : due;
}

void ClientSession::ArmTimer() {
  Instant wake = calls_.earliest_deadline();
  if (!connected()) [[unlikely]] {
    if (handshake_) wake = std::min(wake, handshake_->due());
  } else if (is_waiting()) {
    wake = std::min(wake, ProbeDue());
  } else if (calls_.unsettled() && !linked()) {
    wake = std::min(wake, link_->server_heard_at() + kIdleBeforeSettling);
  }
  if (rails_ != nullptr && connected()) [[unlikely]]
    wake = std::min(wake, rails_->NextCheck(is_waiting()));
  client_.endpoint.timers.WakeBy(*this, wake);
}

}  // namespace flit::internal
