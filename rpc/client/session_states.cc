// The part of ClientSession that opens, checks and gives up connections.
#include <utility>

#include "flit/rpc/client/client_session.h"
#include "flit/rpc/client/watchdog.h"

namespace flit::internal {
namespace {

using wire::PacketType;

constexpr Duration kLongestRoundTrip = std::chrono::milliseconds(100);

absl::Status SessionIsGone(const std::string& address) {
  return absl::UnavailableError(
      address + " no longer has the session: it has stopped, restarted or expired it");
}

absl::Status NothingListens(const std::string& address) {
  return absl::UnavailableError("nothing listens at " + address + " any more");
}

}  // namespace

void ClientSession::SetObserver(Function<void(SessionState)> observer) {
  observer_ =
      observer ? std::make_unique<Function<void(SessionState)>>(std::move(observer)) : nullptr;
}

void ClientSession::AimAt(uint8_t thread) {
  if (state_ == SessionState::kClosed) return;
  connector_.AimAt(thread);
  connector_.Begin();
}

bool ClientSession::SeemsSilent() const {
  constexpr Duration kSilence = std::chrono::milliseconds(15);
  if (is_renewing_) return connector_.waited() >= kSilence;
  return connected() && lead().misses() >= 2 && lead().silence() >= kSilence;
}

// Ends any outage.
void ClientSession::Enter(SessionState state) {
  state_ = state;
  outage_.reset();
  ReportState();
}

void ClientSession::ReportState() {
  if (std::exchange(reported_state_, state()) != state() && observer_ != nullptr)
    (*observer_)(state());
}

void ClientSession::Close(const absl::Status& status) {
  if (state_ == SessionState::kClosed) return;
  // The link stays until the session is freed: a callback that it is running may be our caller.
  if (connected()) lead().SendClose();
  routine = recent_ = is_renewing_ = false;
  closed_because_ = status;
  Enter(SessionState::kClosed);
  connector_.End();
  calls_.FailAll(status);
  EndStreams(status);
  CountStuckCalls();
  Unlink();
  client_.wheel.Remove(*this);
}

void ClientSession::Abandon() {
  // Destroying the observer may run the application's code, so that comes last.
  const auto observer = std::move(observer_);
  Close(absl::CancelledError("the session was destroyed"));
  abandoned_ = true;
  client_.timers.WakeBy(*this, Instant{});
}

void ClientSession::OnControl(wire::Packet packet, Instant now) {
  const auto header = packet.header();
  routine = false;
  if (header.type == PacketType::kReset && connected() && header.token == connection_->token()) {
    const bool is_believed = (header.flags & wire::kSealed) != 0 || lead().cipher() == nullptr;
    if (const auto farewell = packet.Find(wire::FrameType::kFarewell); farewell && is_believed)
      return Reconnect(SessionIsGone(address()), farewell->fields<uint64_t>());
    if ((header.flags & wire::kSealed) != 0) return Reconnect(SessionIsGone(address()));
    SessionRails* rails = connection_->rails();
    if (rails == nullptr || rails->IsProven(wire::RailOf(header.number), now)) OnClaimOfLoss(now);
    return;
  }
  if (header.type == PacketType::kChallenge) return OnChallenge(header);
  ClientHandshake* handshake = connector_.AnsweredBy(header.token);
  if (header.type == PacketType::kReset || handshake == nullptr) {
    ++client_.stats.drops.unknown_session;
  } else if (header.type == PacketType::kCookie) {
    OnCookie(*handshake, packet, now);
  } else if (header.type == PacketType::kWelcome) {
    OnWelcome(*handshake, packet, now);
  } else {
    handshake->OnRefusal(header, address());
    if (!connected() && handshake->IsRefused())
      GiveUp(handshake->refusal(), Evidence::kReport, now);
  }
}

void ClientSession::OnCookie(ClientHandshake& handshake, wire::Packet cookie, Instant now) {
  handshake.OnCookie(cookie);
  if (connected()) return OnClaimOfLoss(now);
  if (handshake.IsRefused()) return GiveUp(handshake.refusal(), Evidence::kReport, now);
  // A server is there again, so the calls that waited for the check wait for the handshake.
  if (outage_ != nullptr && outage_->is_checking()) Enter(SessionState::kConnecting);
  client_.MarkReady(*this);
}

void ClientSession::OnBounce(const BouncedPacket& packet, Instant now) {
  const wire::Header& header = packet.header;
  if (!connected()) {
    ClientHandshake* handshake = connector_.AnsweredBy(header.token);
    if (header.type != PacketType::kHello || handshake == nullptr) return;
    handshake->OnBounce(header, packet.port_is_closed);
    if (outage_ != nullptr ? handshake->HasBounced() : connector_.HasBounced())
      GiveUp(connector_.Bounced(), Evidence::kReport, now);
    return;
  }
  // Routes come back, and the session with them, so only a closed port counts here.
  if (!packet.port_is_closed || header.token != connection_->token()) return;
  if (lead().is_near()) return OnRoutesClosed();
  ClientLink* link = connection_->LinkOf(header.number);
  if (link == nullptr || !link->OnBounce(header.number, now)) return;
  routine = false;
  const bool is_believed = link->cipher() == nullptr && connection_->rails() == nullptr;
  if (is_believed ||
      (outage_ != nullptr && link == &lead() && outage_->IsPartOfCheck(header.number))) {
    const absl::Status status = NothingListens(address());
    if (is_believed) DropConnection(status);
    GiveUp(status, Evidence::kReport, now);
  }
  ArmTimer();
}

void ClientSession::OnRoutesClosed() {
  if (!connected() || !lead().rail().IsClosed(lead().route())) return;
  Reconnect(
      absl::UnavailableError(address() + " has closed its shared memory: it has stopped or died"));
}

// The server sees this client at a new address, and drops its packets until it has the proof.
void ClientSession::OnChallenge(const wire::Header& challenge) {
  const bool ours = connected() && challenge.token == connection_->token();
  ClientLink* link = ours ? connection_->LinkOf(challenge.number) : nullptr;
  if (link == nullptr || (link->agreed().features & wire::kProvesAddress) == 0) {
    ++client_.stats.drops.unknown_session;
    return;
  }
  link->AnswerChallenge(challenge.number);
  client_.MarkReady(*this);
}

// Handles an unauthenticated claim that the server has lost the session. Such a server has lost the
// cipher too, so a handshake tests the claim. Each unanswered packet brings the claim again.
void ClientSession::OnClaimOfLoss(Instant now) {
  routine = false;
  if (lead().cipher() == nullptr) return Reconnect(SessionIsGone(address()));
  // Some server is answering, so the check gets the time for a handshake.
  if (outage_ != nullptr && outage_->is_checking())
    outage_->BeginCheck(now, connector_.round_trip(), lead().packet_number() + 1);
  connector_.AskWhetherLost(lead().agreed(), now);
}

void ClientSession::OnWelcome(ClientHandshake& handshake, wire::Packet packet, Instant now) {
  std::optional<ClientHandshake::Agreement> agreement = handshake.Accept(packet);
  if (!agreement) return;
  if (connected()) {
    calls_.OnConnectionLost(SessionIsGone(address()));
    EndStreams(SessionIsGone(address()));
    ++stats_.reconnects;
    Enter(SessionState::kConnecting);
  }
  const Instant began = handshake.first_sent_at();
  connection_.emplace(
      client_, calls_, connector_.addresses(),
      ClientLink::Terms{index(), agreement->rail, agreement->route, agreement->parameters,
                        std::move(agreement->cipher), began, now - began},
      now);
  connector_.End();
  // A welcome that lay unread, or followed lost ones, says little about the path.
  connector_.OnConnected(std::min(now - began, kLongestRoundTrip));
  if ((lead().agreed().features & wire::kSharesPort) != 0)
    connector_.AimAt(wire::ThreadOf(connection_->token()));
  why_not_near_ = agreement->why_not_near;
  key_change_ = {};
  must_check_rails_ &= connection_->rails() != nullptr;
  server_is_draining_ = false;
  idle_check_began_ = kNever;
  Enter(SessionState::kConnected);
  is_renewing_ = false;
  SetHasStreams(has_streams_);
  if (has_streams_) client_.streams->OnRenewed(*this);
  client_.MarkReady(*this);
}

void ClientSession::OnKeysChanged(const PresharedKey* newest) {
  if (state_ == SessionState::kClosed) return;
  client_.MarkReady(*this);
  // End any handshake under way, since it offers the old keys.
  connector_.End();
  if (!connected()) {
    connector_.Begin();
  } else if (const PresharedKey& key = lead().cipher()->key(); key.removed) {
    lead().SendClose();
    Reconnect(absl::UnauthenticatedError("the session's key, " + key.name + ", was removed"));
  } else if (&key != newest) {
    key_change_.Request();
  }
}

ClientCalls::Hold ClientSession::ConsiderHolding(Instant now) {
  if (outage_ != nullptr) {
    CheckOrFailNewCalls(now);
    return ClientCalls::Hold::kAllData;
  }
  if (must_check_rails_) {
    const absl::StatusOr<bool> checked = connection_->rails()->CheckAddresses(now);
    if (!checked.ok()) Close(checked.status());
    if (!checked.value_or(false)) return ClientCalls::Hold::kNewCalls;
    must_check_rails_ = !connection_->rails()->has_checked_addresses(now);
  }
  if (lead().LeaseIsInDoubt(now) || key_change_.requested()) return ConsiderReconnecting(now);
  return AwaitsIdleCheck(now) ? ClientCalls::Hold::kNewCalls : ClientCalls::Hold::kNothing;
}

// A call that is sent to a server which has restarted or died has to fail as "may have run". So
// after a long idleness, a ping goes first. That would not help a stream, which is lost either way.
bool ClientSession::AwaitsIdleCheck(Instant now) {
  if (calls_.in_flight() != 0 || calls_.queued() == 0 || !lead().HasBeenIdle(now)) return false;
  if (calls_.has_exchange_queued()) return false;
  if (idle_check_began_ == kNever) {
    idle_check_began_ = now;
    lead().RestartLossTimer(now);
    lead().Ping();
  }
  return lead().server_heard_at() < idle_check_began_;
}

ClientCalls::Hold ClientSession::ConsiderReconnecting(Instant now) {
  if (calls_.in_flight() == 0 && (calls_.queued() != 0 || key_change_.requested())) {
    lead().SendClose(has_streams_ ? wire::kRenewing : 0);
    is_renewing_ = true;
    Reconnect(absl::OkStatus());
    return ClientCalls::Hold::kNothing;
  }
  // With calls in flight, their next probe shows whether the session has survived.
  if (lead().LeaseIsInDoubt(now)) return ClientCalls::Hold::kAllData;
  const Instant hold_until = key_change_.HoldUntil(now, [&] { return calls_.oldest_in_flight(); });
  if (now >= hold_until) return ClientCalls::Hold::kNothing;
  client_.wheel.Schedule(*this, hold_until, now);
  return ClientCalls::Hold::kNewCalls;
}

void ClientSession::Connect(Instant now) {
  if (state_ == SessionState::kClosed) return;
  if (outage_ != nullptr) CheckOrFailNewCalls(now);
  const absl::Status status = connector_.Attempt(now);
  if (absl::IsInvalidArgument(status)) {
    Close(status);
  } else if (!status.ok()) {
    GiveUp(status, connector_.has_timed_out() ? Evidence::kSilence : Evidence::kReport, now);
  }
}

void ClientSession::DropConnection(const absl::Status& status, uint64_t last_run) {
  calls_.OnConnectionLost(status, last_run);
  if (!is_renewing_) EndStreams(status);
  connection_.reset();
  connector_.Begin();
  state_ = SessionState::kConnecting;
  ++stats_.reconnects;
  client_.MarkReady(*this);
}

void ClientSession::EndStreams(const absl::Status& status) {
  if (has_streams_) client_.streams->OnConnectionLost(*this, status);
}

void ClientSession::Reconnect(const absl::Status& status, uint64_t last_run) {
  DropConnection(status, last_run);
  Enter(SessionState::kConnecting);
}

// Begins an outage, or ends the check of one. The session goes on trying to reach its server.
void ClientSession::GiveUp(const absl::Status& status, Evidence evidence, Instant now) {
  const bool calls_may_wait = outage_ == nullptr || outage_->is_checking();
  if (outage_ == nullptr) {
    client_.log.Write(LogLevel::kInfo, std::string(status.message()), now);
    outage_ = std::make_unique<Outage>();
  }
  is_renewing_ = false;
  if (!connected()) EndStreams(status);
  outage_->SetCause(status);
  if (!calls_may_wait) return;
  outage_->EndCheck();
  if (evidence == Evidence::kSilence) outage_->OnSilence(now);
  calls_.FailImpatient(status, /*only_new=*/false);
  CountStuckCalls();
  ReportState();
}

void ClientSession::CheckOrFailNewCalls(Instant now) {
  if (!calls_.has_new_calls() || outage_->is_checking()) return;
  if (outage_->is_trusted(now)) return calls_.FailImpatient(outage_->cause(), /*only_new=*/true);
  outage_->BeginCheck(now, connector_.round_trip(), connected() ? lead().packet_number() + 1 : 0);
  if (connected()) return lead().Ping();
  if (connector_.CheckForServer()) Enter(SessionState::kConnecting);
}

void ClientSession::CheckConnection(Instant now) {
  const Watchdog::Finding finding =
      Watchdog(*connection_, calls_, *this).Check(client_, connector_.addresses(), now);
  if (finding.has_packet_to_send) client_.MarkReady(*this);
  if (finding.server_was_replaced) OnClaimOfLoss(now);
  if (!connected()) return;
  if (finding.server_is_dead) {
    const absl::Status status = connector_.WithDetails(connector_.NoAnswer());
    lead().SendClose();
    DropConnection(status);
    GiveUp(status, Evidence::kSilence, now);
  } else if (finding.port_seems_closed && outage_ == nullptr) {
    calls_.FailInFlight(NothingListens(address()));
    GiveUp(NothingListens(address()), Evidence::kReport, now);
  }
}

}  // namespace flit::internal
