// The timing of a connected session: when to ping a quiet server, when to give it up, and when to
// tell it to forget finished calls. The answer to a ping reveals lost packets.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "flit/rpc/client/connection.h"

namespace flit::internal {

// It keeps no state, so a session makes one whenever it needs one.
class Watchdog {
 public:
  struct Finding {
    bool has_packet_to_send = false;
    bool server_was_replaced = false;  // Its address now leads to another endpoint.
    bool server_is_dead = false;
    bool port_seems_closed = false;  // The network has said so, and the server has not denied it.
  };

  Watchdog(Connection& connection, ClientCalls& calls, const Sender& session)
      : connection_(connection), link_(connection.lead()), calls_(calls), session_(session) {}

  // When Check next has something to do.
  [[gnu::always_inline]] Instant NextCheck() const {
    Instant next = kNever;
    if (is_waiting()) {
      next = PingDue();
    } else if (calls_.unsettled() && !session_.linked()) {
      next = SettleDue();
    }
    if (connection_.rails() != nullptr) [[unlikely]]
      next = std::min(next, connection_.rails()->NextCheck(is_waiting()));
    return next;
  }

  Finding Check(ClientContext& client, std::span<const std::string> addresses, Instant now);

 private:
  // Idle time before a Settled frame, so that a prompt next call costs no extra packet.
  static constexpr Duration kIdleBeforeSettling = std::chrono::milliseconds(50);
  // A client that calls now and then would double the server's packets if it settled after each
  // call. So it settles this seldom, unless the server keeps more than a modest amount for it.
  static constexpr Duration kBetweenSettlements = std::chrono::seconds(4);
  static constexpr size_t kModestBytes = 4096;
  static constexpr Duration kLongestWaitForPacer = std::chrono::milliseconds(10);

  bool is_waiting() const {
    return link_.awaits_answer() || calls_.in_flight() != 0 || calls_.queued() != 0;
  }
  // A paced session's next packet does as well as a ping, so the ping waits a while for it.
  Instant PingDue() const {
    const Instant due = link_.loss_timer_due();
    return session_.scheduled() && !link_.awaits_answer() ? due + kLongestWaitForPacer : due;
  }
  Instant SettleDue() const {
    const Instant idle = link_.server_heard_at() + kIdleBeforeSettling;
    if (calls_.KeptByServer() > kModestBytes) return idle;
    return std::max(idle,
                    calls_.settled_at() + std::min(kBetweenSettlements, link_.half_lease() / 8));
  }

  Connection& connection_;
  ClientLink& link_;
  ClientCalls& calls_;
  const Sender& session_;
};

}  // namespace flit::internal
