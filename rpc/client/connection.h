// What one handshake gives a client session: a link to each of the server's addresses.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "flit/rpc/client/client_calls.h"
#include "flit/rpc/client/session_rails.h"
#include "flit/rpc/link/client_link.h"

namespace flit::internal {

// One link, the lead, carries the calls. With a single address it is the only link.
class Connection {
 public:
  // What is left to do after a burst.
  struct Sent {
    bool all;         // No device was backed up.
    Instant wake_at;  // When a pacer next lets something go, or kNever.
  };

  // `calls` and `addresses` must outlive it.
  Connection(ClientContext& client, ClientCalls& calls, std::span<const std::string> addresses,
             ClientLink::Terms terms, Instant now);

  ClientLink& lead() const { return *lead_; }
  SessionRails* rails() const { return rails_.get(); }  // Null with a single address.
  ClientLink& first() { return first_; }                // The link of the handshake.
  uint64_t token() const { return first_.token(); }
  // The link that a packet of this number belongs to; null if there is none.
  ClientLink* LinkOf(uint64_t number) const {
    return rails_ == nullptr ? lead_ : rails_->Find(wire::RailOf(number));
  }

  [[gnu::always_inline]] Sent Transmit(ClientCalls& calls, uint32_t unfinished_calls,
                                       double rate_cap, ClientCalls::Hold hold, Instant now) {
    lead_->BeginBurst(now, rate_cap, unfinished_calls);
    calls.Transmit(*lead_, rails_ == nullptr ? 1 : rails_->Usable(rate_cap), now, hold);
    Sent sent = {lead_->EndBurst(), lead_->throttle().wake_at()};
    if (rails_ != nullptr) [[unlikely]] {
      sent.all &= rails_->TransmitOnSpares(now, rate_cap, hold != ClientCalls::Hold::kAllData,
                                           sent.wake_at);
    }
    return sent;
  }

  // Call when the lead's loss timer has expired. Returns whether another link has taken over.
  bool ReplaceLeadIfDead(Instant now);
  void AddStats(SessionStats& stats, double rate_cap) const;

 private:
  ClientLink first_;
  ClientLink* lead_ = &first_;
  std::unique_ptr<SessionRails> rails_;
};

}  // namespace flit::internal
