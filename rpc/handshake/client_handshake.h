// The client's side of opening a connection. SessionTable has the server's side.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "flit/rpc/handshake/handshake_setup.h"
#include "flit/rpc/handshake/key_offers.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// Resolves the address, says hello, returns the cookie, and repeats with back-off until welcomed.
// With several addresses it tries each in turn, until one answers.
class ClientHandshake {
 public:
  struct Agreement {
    wire::Parameters parameters;
    SharedCipher cipher;  // Null without keys.
    uint32_t rail = 0;    // Which address it came from.
    Route route;
  };

  // With `doubted`, the server answers only if it knows the session of those parameters to be gone.
  ClientHandshake(HandshakeSetup& setup, Rails& rails, DropStats& drops, uint32_t own_index,
                  const wire::Parameters& doubted = {});

  // Whether a packet with this token answers this handshake.
  bool Owns(uint64_t token) const {
    return token - nonce_ < routes_.size() && routes_[token - nonce_].has_value();
  }

  Instant due() const { return due_; }
  // How long it has gone unanswered, not counting time in which this host did not poll.
  Duration waited() const { return waited_; }

  // Call when due. An error is the transport's, about an invalid address or about all of them.
  absl::Status Attempt(std::span<const std::string> addresses, Instant now);

  // Starts the back-off and the wait afresh.
  void Hurry();
  void OnCookie(const wire::Header& cookie);

  // With keys, a refusal may be forged, so it counts only once no welcome has come for a while.
  void OnRefusal(const wire::Header& refusal, std::string_view address);
  const absl::Status& refusal() const { return refusal_; }  // The latest; OK if there was none.
  bool IsRefused() const;

  // The terms in a welcome; nullopt if it is not authentic, or gives more than was offered.
  std::optional<Agreement> Accept(wire::Packet welcome);

  // The server's lease began no earlier than this, however long its welcome then lay unread.
  Instant first_sent_at() const { return first_sent_at_; }

 private:
  wire::Parameters Offer() const;
  absl::Status Resolve(std::span<const std::string> addresses);
  void ChooseRail();

  HandshakeSetup& setup_;
  Rails& rails_;
  DropStats& drops_;
  const uint32_t own_index_;
  const uint64_t nonce_;  // For the first address; each further address adds one.
  const uint64_t doubted_token_;
  const uint32_t doubted_session_;
  const std::unique_ptr<KeyOffers> key_offers_;  // Null without keys.
  absl::Status refusal_;
  uint64_t cookie_ = 0;
  uint64_t cookies_ = 0;
  absl::InlinedVector<std::optional<Route>, 1> routes_;
  uint32_t rail_ = 0;
  int tries_left_ = 1;  // On this rail.
  int attempts_ = 0;
  Instant first_sent_at_{};  // When the present cookie was first sent.
  Instant sent_at_{};
  Instant due_{};
  Duration waited_{};
};

}  // namespace flit::internal
