#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "flit/rpc/protocol/context.h"
#include "flit/rpc/protocol/wire.h"

namespace flit::internal {

// The client's side of opening a connection: resolve the address, say hello, return the cookie,
// and repeat with back-off until welcomed. SessionTable has the server's side.
class Handshake {
 public:
  Handshake(Context& endpoint, uint32_t own_index)
      : endpoint_(endpoint), own_index_(own_index), nonce_(endpoint.secrets.Draw()) {}

  // Whether a packet with this token answers this handshake.
  bool Owns(uint64_t token) const { return token == nonce_ && route_.has_value(); }

  Instant due() const { return due_; }
  // How long it has gone unanswered, not counting time in which this host did not poll.
  Duration waited() const { return waited_; }

  // Call when due. An error is the transport's, about the address.
  absl::Status Attempt(std::string_view address, Instant now);

  // Starts the back-off and the wait afresh.
  void Hurry();
  void OnCookie(uint64_t cookie);

  // What to use of a welcome; nullopt if it gives more than was offered.
  std::optional<wire::Parameters> Accept(const wire::Packet& welcome) const;
  const Route& route() const { return *route_; }

  // The server's lease began no earlier than this, however long its welcome then lay unread.
  Instant first_sent_at() const { return first_sent_at_; }

 private:
  wire::Parameters Offer() const;

  Context& endpoint_;
  const uint32_t own_index_;
  const uint64_t nonce_;
  uint64_t cookie_ = 0;
  uint64_t cookies_ = 0;
  std::optional<Route> route_;
  int attempts_ = 0;
  Instant first_sent_at_{};  // With the present cookie.
  Instant sent_at_{};
  Instant due_{};
  Duration waited_{};
};

// The status of the calls that a kRefuse turns away.
absl::Status ExplainRefusal(const wire::Header& refusal, std::string_view address);

}  // namespace flit::internal
