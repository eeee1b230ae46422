// The client's side of opening a connection. SessionTable has the server's side.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "flit/rpc/handshake/handshake_setup.h"
#include "flit/rpc/handshake/key_offers.h"
#include "flit/rpc/handshake/targets.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// Resolves the address, says hello, returns the cookie, and repeats with back-off until welcomed.
// With several addresses it tries each in turn, until one answers. After a long silence it also
// tries from a new port, since a NAT may be sending the usual one to a server that is gone.
class ClientHandshake {
 public:
  struct Agreement {
    wire::Parameters parameters;
    SharedCipher cipher;  // Null without keys.
    uint32_t rail = 0;    // Which address it came from.
    Route route;
    const char* why_not_near = nullptr;
  };

  // With `doubted`, the server answers only if it knows the session of those parameters to be gone.
  // `thread` is the one to reach if the server's threads share a port.
  ClientHandshake(HandshakeSetup& setup, Rails& rails, DropStats& drops, uint32_t own_index,
                  std::optional<uint8_t> thread, const wire::Parameters& doubted = {});

  // Whether a packet with this token answers this handshake.
  bool Owns(uint64_t token) const { return token - nonce_ < targets_.size(); }

  Instant due() const { return due_; }
  // How long it has gone unanswered, not counting time in which this host did not poll.
  Duration waited() const { return waited_; }

  // Call when due. An error is the transport's, about an invalid address or about all of them.
  absl::Status Attempt(std::span<const std::string> addresses, Instant now);

  // Starts the back-off and the wait afresh.
  void Hurry();
  // Hurries, and ignores the bounces of earlier hellos from now on.
  void StartOver();
  // If it offers shared memory that can be had, the handshake starts again there.
  void OnCookie(wire::Packet packet);
  // Whether a server has just answered with one.
  bool has_fresh_cookie() const { return tries_with_cookie_ > 0; }

  // A refusal counts only once no welcome has come for a while, if another address may yet accept,
  // or if there are keys, with which it may be forged.
  void OnRefusal(const wire::Header& refusal, std::string_view address);
  const absl::Status& refusal() const { return refusal_; }  // The latest; OK if there was none.
  bool IsRefused() const;

  // Call when the network has returned a hello.
  void OnBounce(const wire::Header& hello, bool port_is_closed);
  bool HasBounced() const { return targets_.AllHaveBounced(); }
  bool met_closed_port() const { return met_closed_port_; }

  std::string AddressesTried() const { return targets_.DescribeTried(); }

  // The terms in a welcome; nullopt if it is not authentic, or gives more than was offered.
  std::optional<Agreement> Accept(wire::Packet welcome);

  // The server's lease began no earlier than this, however long its welcome then lay unread.
  Instant first_sent_at() const { return first_sent_at_; }

 private:
  wire::Parameters Offer() const;
  // Returns whether it has moved to shared memory, and otherwise sets `why_not_near_`.
  bool MoveNear(wire::Packet cookie);
  bool IsNear(size_t target) { return rails_.first.IsNear(targets_[target].route); }
  // Returns false if no address is known yet.
  bool ChooseTarget();
  absl::Status SayHello(size_t target, uint64_t cookie);

  HandshakeSetup& setup_;
  Rails& rails_;
  DropStats& drops_;
  const uint32_t own_index_;
  const uint64_t nonce_;  // For the first target; each further one adds one.
  const uint64_t doubted_token_;
  const uint32_t doubted_session_;
  const std::unique_ptr<KeyOffers> key_offers_;  // Null without keys.
  absl::Status refusal_;
  uint64_t cookie_ = 0;
  uint64_t cookies_ = 0;
  uint64_t starts_over_ = 0;  // A hello that has no cookie carries this in its place.
  Targets targets_{rails_};
  size_t target_ = 0;
  int tries_with_cookie_ = 0;  // How many more the present target gets before another's turn.
  uint64_t unanswered_ = 0;
  int attempts_ = 0;
  bool met_closed_port_ = false;
  bool has_rails_ = false;
  int moves_near_ = 0;
  size_t moved_near_from_ = 0;  // The target whose offer was last taken up.
  const char* why_not_near_ = nullptr;
  Instant first_sent_at_{};  // When the present cookie was first sent.
  Instant sent_at_{};
  Instant due_{};
  Duration waited_{};
};

}  // namespace flit::internal
