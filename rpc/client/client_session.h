// What is behind a Session: its calls, and the connection that carries them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "flit/base/timers.h"
#include "flit/rpc/client/bounces.h"
#include "flit/rpc/client/client_calls.h"
#include "flit/rpc/client/connection.h"
#include "flit/rpc/client/connector.h"
#include "flit/rpc/client/outage.h"
#include "flit/rpc/handshake/key_change.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// The Connector opens a Connection, the Watchdog notices when that is lost, and the calls go on
// over the next one.
//
//   kConnecting  --welcome-->  kConnected  --reset, new key or long idleness-->  kConnecting
//   kConnecting, kConnected  --refusal, bounce or silence-->  kUnreachable
//   kUnreachable  --welcome-->  kConnected, or  --a cookie while calls wait-->  kConnecting
//   any  --bad address, or the session or endpoint is destroyed-->  kClosed
//
// A bounce may be forged, or be about one rail only. So a session with keys or rails keeps its
// connection through the outage that a bounce begins, and the server's next packet ends that.
// session_states.cc has these transitions, and client_session.cc the packets and calls.
class ClientSession final : public Sender, public Timer {
 public:
  ClientSession(ObjectPool<ClientSession>& home, ClientContext& client, std::string address);

  SessionState state() const { return outage_ != nullptr ? SessionState::kUnreachable : state_; }
  // `observer` runs inside each change of state, and must not use the session. It may be empty.
  void SetObserver(Function<void(SessionState)> observer);
  const std::string& address() const { return connector_.address(); }
  SessionStats stats() const;

  // Takes a new call, which is then certain to complete.
  [[gnu::always_inline]] void Start(ClientCall& call) {
    if (!recent_) [[unlikely]] {
      if (state_ == SessionState::kClosed) return StartOrRefuse(call);
      // Its state is probably out of the cache, and the next poll needs it.
      PrefetchLines<ClientCalls::kBytesForSmallCall>(&calls_);
      PrefetchLines<ClientLink::kBytesForSmallCall>(&connection_);
    }
    if (calls_.queued() >= client_.max_queued_calls ||
        call.request.size() > client_.max_message_bytes ||
        call.method >= client_.first_unusual_method) [[unlikely]] {
      return StartOrRefuse(call);
    }
    calls_.Enqueue(call);
    client_.MarkReadyForCalls(*this);
  }

  // These are for a replica set. Call AimAt before the first poll.
  void AimAt(uint8_t thread);
  ClientCalls& calls() { return calls_; }
  uint32_t load() const { return calls_.queued() + calls_.in_flight(); }
  bool server_is_draining() const { return server_is_draining_; }
  // Whether it is reconnecting by choice, for a new key or lease. An observer sees this at both
  // ends.
  bool is_renewing() const { return is_renewing_; }
  bool SeemsSilent() const;
  // OK unless it is unreachable or closed.
  const absl::Status& WhyDown() const {
    return outage_ != nullptr ? outage_->cause() : closed_because_;
  }

  // These are for streams. StartExchange requires a session that is not closed.
  void StartExchange(ClientCall& call);
  void PingIfQuietSince(Instant then);
  Duration min_rtt() const { return connected() ? lead().rtt().minimum() : Duration(); }
  // Null unless it has a connection.
  const wire::Parameters* agreed() const { return connected() ? &lead().agreed() : nullptr; }
  // The ClientStreamListener hears only of sessions that have streams.
  void SetHasStreams(bool has_streams);
  bool has_streams() const { return has_streams_; }

  bool Cancel(ClientCall& call);
  void SetRateCap(double bytes_per_s);

  // Fails every call, present and future, with `status`.
  void Close(const absl::Status& status);
  // The application's handle is gone. The session frees itself in a later poll, since its own
  // frames may be on the stack.
  void Abandon();
  bool abandoned() const { return abandoned_; }

  // The present connection's cipher, or null if `token` is not that connection's.
  PacketCipher* CipherFor(uint64_t token) const {
    return connected() && token == connection_->token() ? lead().cipher() : nullptr;
  }
  void OnKeysChanged(const PresharedKey* newest);
  void OnRoutesClosed();

  void OnData(wire::Packet packet, const RxPacket& received, const BurstTime& time);
  void OnControl(wire::Packet packet, Instant now);
  void OnBounce(const BouncedPacket& packet, Instant now);
  // `reply_grant` is the one for the endpoint's first rail.
  void Transmit(uint16_t reply_grant, Instant now);
  // Call when the session's time among the RecentSenders is up.
  void Review(Instant now);
  void OnTimer(Instant now) override;

 private:
  // What tells a session that its server is down.
  enum class Evidence : uint8_t { kReport, kSilence };

  uint32_t index() const {
    return ObjectPool<ClientSession>::IndexOf(this) |
           uint32_t{client_.handshakes.thread_on_shared_port.value_or(0)}
               << wire::kThreadShiftInIndex;
  }
  bool connected() const { return state_ == SessionState::kConnected; }
  ClientLink& lead() const { return connection_->lead(); }

  void TransmitAnything(Instant now);
  void OnUnusualData(wire::Packet packet, const RxPacket& received, const BurstTime& time);
  void Handle(wire::Packet packet, ClientLink& link, bool marked, const BurstTime& time);
  // `overtaken` is how many packets are missing before this one: negative if it came late.
  void AfterFrames(wire::Packet packet, ClientLink& link, int64_t overtaken, const BurstTime& time);
  void CountStuckCalls();
  void JoinRecentSenders(Instant now);
  void FindOutIfRoutine(Instant now);
  void StartOrRefuse(ClientCall& call);
  void Enter(SessionState state);
  void ReportState();
  void Connect(Instant now);
  void OnWelcome(ClientHandshake& handshake, wire::Packet packet, Instant now);
  void OnChallenge(const wire::Header& challenge);
  void OnClaimOfLoss(Instant now);
  void OnCookie(ClientHandshake& handshake, wire::Packet cookie, Instant now);
  // Call when the next calls may have to wait for something. It may end the connection.
  ClientCalls::Hold ConsiderHolding(Instant now);
  ClientCalls::Hold ConsiderReconnecting(Instant now);
  bool AwaitsIdleCheck(Instant now);
  void DropConnection(const absl::Status& status, uint64_t last_run = UINT64_MAX);
  void EndStreams(const absl::Status& status);
  void Reconnect(const absl::Status& status, uint64_t last_run = UINT64_MAX);
  void GiveUp(const absl::Status& status, Evidence evidence, Instant now);
  void CheckOrFailNewCalls(Instant now);
  void CheckConnection(Instant now);
  void ArmTimer();

  ClientContext& client_;
  SessionState state_ = SessionState::kConnecting;
  bool abandoned_ = false;
  bool recent_ = false;  // It is among the RecentSenders, and not closed.
  bool must_check_rails_ = true;
  uint32_t stuck_calls_ = 0;  // Its part of the ClientContext's.
  ClientCalls calls_;
  std::optional<Connection> connection_;
  double rate_cap_;  // Bytes per second.
  SessionCounters stats_;
  Connector connector_;
  KeyChange key_change_;
  ObjectPool<ClientSession>& home_;
  absl::Status closed_because_;
  std::unique_ptr<Outage> outage_;
  const char* why_not_near_ = nullptr;
  Instant idle_check_began_ = kNever;
  bool server_is_draining_ = false;
  bool is_renewing_ = false;
  bool has_streams_ = false;
  SessionState reported_state_ = SessionState::kConnecting;
  std::unique_ptr<Function<void(SessionState)>> observer_;
};

}  // namespace flit::internal
