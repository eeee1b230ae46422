#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flit/base/timers.h"
#include "flit/rpc/client/client_calls.h"
#include "flit/rpc/client/client_context.h"
#include "flit/rpc/client/session_rails.h"
#include "flit/rpc/handshake/client_handshake.h"
#include "flit/rpc/handshake/key_change.h"
#include "flit/rpc/link/client_link.h"
#include "flit/rpc/session.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// What a Session is: it opens a connection for its calls, notices when that is lost, and opens
// another. It has a link for each address while connected, and a handshake while trying to be.
// With keys it has both while it checks an unauthenticated claim that the server has lost the
// session.
class ClientSession final : public Sender, public Timer {
 public:
  ClientSession(ObjectPool<ClientSession>& home, ClientContext& client, std::string address);

  SessionState state() const { return state_; }
  const std::string& address() const { return address_; }
  SessionStats stats() const;

  // Takes a new call, and sees to it that it completes.
  void Start(ClientCall& call) {
    const Limits& limits = client_.endpoint.options.limits;
    if (state_ == SessionState::kClosed || calls_.queued() >= limits.max_queued_calls ||
        call.request.size() > limits.max_message_bytes || call.method >= kFirstReservedMethod)
        [[unlikely]] {
      return Refuse(call);
    }
    calls_.Enqueue(call);
    client_.MarkReady(*this);
  }

  bool Cancel(ClientCall& call);
  void SetRateCap(double bytes_per_s);

  // Fails every call, present and future, with `status`.
  void Close(const absl::Status& status);
  // The application's handle is gone. The session frees itself in a later poll, since its own
  // frames may be on the stack.
  void Abandon();
  bool abandoned() const { return abandoned_; }

  // Of the present connection, if it has this token.
  PacketCipher* CipherFor(uint64_t token) const {
    return connected() && token == link_->agreed().token ? link_->cipher() : nullptr;
  }
  void OnKeysChanged(const PresharedKey* newest);

  void OnData(const wire::Packet& packet, const BurstTime& time);
  void OnControl(const wire::Packet& packet, Instant now);
  void Transmit(Instant now) override;
  void OnTimer(Instant now) override;

 private:
  uint32_t index() const { return ObjectPool<ClientSession>::IndexOf(this); }
  bool connected() const { return state_ == SessionState::kConnected; }

  std::span<const std::string> addresses() const {
    return rail_addresses_.empty() ? std::span(&address_, 1) : std::span(rail_addresses_);
  }

  void Refuse(ClientCall& call);
  void DropLinks();
  void Connect(Instant now);
  void OnWelcome(const wire::Packet& packet, Instant now);
  ClientCalls::Hold ConsiderReconnecting(Instant now);
  void OnChallenge(const wire::Header& challenge);
  void OnClaimOfLoss(Instant now);
  void Reconnect(const absl::Status& status);
  absl::Status WithRefusal(const absl::Status& status) const;
  void GiveUp(const absl::Status& status, Instant now);
  void CheckLink(Instant now);
  Instant ProbeDue() const;
  void ArmTimer();
  bool awaits_server() const { return link_->awaits_answer() || calls_.in_flight() != 0; }
  bool is_waiting() const { return awaits_server() || calls_.queued() != 0; }

  ClientContext& client_;
  SessionState state_ = SessionState::kConnecting;
  bool abandoned_ = false;
  double rate_cap_;                      // Bytes per second.
  ClientLink* link_ = nullptr;           // The one that leads.
  std::unique_ptr<SessionRails> rails_;  // Null with one address.
  std::optional<ClientLink> first_link_;
  ClientCalls calls_;
  SessionStats stats_;
  std::optional<Handshake> handshake_;
  KeyChange key_change_;
  ObjectPool<ClientSession>& home_;
  const std::string address_;
  std::vector<std::string> rail_addresses_;  // Empty with one.
  absl::Status closed_because_;
};

}  // namespace flit::internal
