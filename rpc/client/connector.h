// Opens a client session's connections. It holds the addresses and any handshake under way.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flit/rpc/client/client_context.h"
#include "flit/rpc/handshake/client_handshake.h"

namespace flit::internal {

class Connector {
 public:
  // `index` is the session's, which the server's answers carry.
  Connector(ClientContext& client, uint32_t index, std::string address);

  const std::string& address() const { return address_; }
  // The server's addresses, one for each rail.
  std::span<const std::string> addresses() const {
    return rail_addresses_.empty() ? std::span(&address_, 1) : std::span(rail_addresses_);
  }

  // Begins a new handshake, in place of any other.
  void Begin() {
    handshake_ = std::make_unique<ClientHandshake>(client_.handshakes, client_.rails,
                                                   client_.stats.drops, index_, thread_);
  }
  void End() { handshake_.reset(); }
  // Later handshakes ask for this thread, if the server's threads share a port.
  void AimAt(uint8_t thread) { thread_ = thread; }
  void OnConnected(Duration round_trip) { round_trip_ = round_trip; }
  // That of the latest handshake that succeeded, if any.
  Duration round_trip() const { return round_trip_.value_or(Duration()); }
  // Says hello afresh. Returns true instead if a server is answering already.
  bool CheckForServer() {
    if (handshake_->has_fresh_cookie()) return true;
    handshake_->StartOver();
    return false;
  }
  Instant due() const { return handshake_ ? handshake_->due() : kNever; }

  // Says hello again, if that is due. An error means that the waiting calls should fail.
  absl::Status Attempt(Instant now);
  Duration waited() const { return handshake_->waited(); }
  bool has_timed_out() const { return waited() >= client_.options.peer_timeout; }
  // Tries a handshake that the server accepts only if it has lost this connection.
  void AskWhetherLost(const wire::Parameters& connection, Instant now);

  // The handshake, if a packet with this token answers it.
  ClientHandshake* AnsweredBy(uint64_t token) {
    return handshake_ && handshake_->Owns(token) ? handshake_.get() : nullptr;
  }

  // Whether the network has returned the hellos to every address, for long enough to be believed.
  bool HasBounced() const;
  absl::Status Bounced() const;
  absl::Status NoAnswer() const;
  // Adds to an error's text the addresses that a name stood for, and any refusal by the server.
  absl::Status WithDetails(const absl::Status& status) const;

 private:
  ClientContext& client_;
  const uint32_t index_;
  std::optional<uint8_t> thread_;
  std::optional<Duration> round_trip_;
  std::unique_ptr<ClientHandshake> handshake_;
  const std::string address_;
  std::vector<std::string> rail_addresses_;  // Empty if there is only one.
};

}  // namespace flit::internal
