// The links of a connection to a server that has several addresses, and failover between them.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "flit/rpc/client/client_calls.h"
#include "flit/rpc/link/client_link.h"

namespace flit::internal {

// One link leads: it carries calls, signals and the server's answers. The spares carry only the
// bytes of transfers. Each link has its own packet numbers, credits and rate, but all share the
// session's slots, so a call that is sent again on another rail is a duplicate like any other.
//
// A link that falls silent while another is up is taken down, and what it carried is sent again. It
// is pinged for as long as there are calls, and comes up with its first answer.
class SessionRails {
 public:
  // `first` is the link of the handshake. The arguments must outlive this object.
  SessionRails(ClientContext& client, ClientCalls& calls, std::span<const std::string> addresses,
               ClientLink& first, Instant now);

  ClientLink& lead() const { return *lead_; }
  ClientLink* Find(uint32_t rail) const { return rail < links_.size() ? links_[rail] : nullptr; }
  // A bit for each link that may move data.
  uint32_t Usable(double rate_cap) const;

  // Returns false if a device held something up. Moves `wake_at` to when a pacer next has work.
  bool TransmitOnSpares(Instant now, double rate_cap, bool may_send_data, Instant& wake_at);

  // When CheckSpares is next due. `waiting` means that the session awaits something of its server.
  Instant NextCheck(bool waiting) const;
  // Runs the spares' loss timers. Returns whether there is something to send.
  bool CheckSpares(Instant now, bool waiting);
  // Call when the lead's loss timer has expired. Returns whether another link has taken over.
  bool ReplaceLeadIfDead(Instant now);
  void OnAnswer(ClientLink& link, Instant now);

  // Whether this rail has ever reached the session's server, so that a Reset on it can be believed.
  bool IsProven(uint32_t rail, Instant now);

  // A list of different servers is a mistake that must not go unnoticed. So a session's first calls
  // wait until each address has answered, or has had a moment to. Returns false until then, and an
  // error if another endpoint has answered. Call it before each burst, until has_checked_addresses.
  absl::StatusOr<bool> CheckAddresses(Instant now) const;
  bool has_checked_addresses(Instant now) const;

  void AddStats(SessionStats& stats, double rate_cap) const;

 private:
  void OpenMissingLinks(Instant now);
  void TryNextAddress(ClientLink& link);
  bool IsWatched(const ClientLink& spare, bool waiting) const;
  bool IsUp(const ClientLink& link) const { return (up_ >> link.session_rail() & 1) != 0; }
  void TakeDown(ClientLink& link, Instant now);

  ClientContext& client_;
  ClientCalls& calls_;
  const std::span<const std::string> addresses_;
  ClientLink* lead_;
  std::vector<ClientLink*> links_;  // By rail. Null until its address is resolved.
  std::vector<std::unique_ptr<ClientLink>> owned_;
  uint32_t up_;
  uint32_t proven_;  // A bit for each link that has ever been up.
  uint32_t misdirected_ = 0;
  const Instant opened_at_;
  Instant misdirected_at_{};
  // When a rail that was never up last brought a Reset, and how many pings it had missed by then.
  Instant latest_reset_at_{};
  int misses_at_reset_ = 0;
  std::array<uint64_t, kMostRails> failures_ = {};
  Instant resolve_at_{};
  Duration resolve_interval_ = std::chrono::milliseconds(1);
};

}  // namespace flit::internal
