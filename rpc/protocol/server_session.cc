#include "flit/rpc/protocol/server_session.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/protocol/session_table.h"

namespace flit::internal {

ServerSession::ServerSession(SessionTable& table, ServerContext& server, Rail& rail,
                             const ServerLink::Terms& terms, const wire::Parameters& agreed,
                             uint64_t handshake, Peer peer, Instant now)
    : table_(table),
      server_(server),
      link_(server, rail, 0, terms),
      calls_(server, *this, link_, agreed, std::move(peer)),
      agreed_(agreed),
      handshake_(handshake) {
  ScheduleTick(now);
}

ServerLink* ServerSession::LinkOf(uint64_t number, const Route& from, Rail& rail) {
  const uint32_t index = wire::RailOf(number);
  if (index == 0) return &link_;
  if (index >= wire::kRails) {
    ++server_.endpoint.stats.drops.malformed;
    return nullptr;
  }
  if (further_links_.size() < index) further_links_.resize(index);
  std::unique_ptr<ServerLink>& link = further_links_[index - 1];
  if (link == nullptr) {
    ServerLink::Terms terms = link_.terms();
    terms.route = from;
    link = std::make_unique<ServerLink>(server_, rail, index, terms);
    link->SetCipher(link_.shared_cipher());
  }
  return link.get();
}

// What went out on the former lead may be lost, and nothing there would show it.
void ServerSession::Follow(ServerLink& lead) {
  if (&lead == &calls_.lead()) return;
  calls_.SetLead(lead);
  lead.SkipNumber();
}

void ServerSession::Close(bool tell_client, Instant now) {
  if (!std::exchange(closed_, true)) {
    if (tell_client) calls_.lead().SendReset();
    link_.WithdrawClaim();
    for (const std::unique_ptr<ServerLink>& link : further_links_) {
      if (link != nullptr) link->WithdrawClaim();
    }
    calls_.DropAll();
    table_.OnClosed(*this);
    tick_ = std::chrono::microseconds(500);
  }
  server_.endpoint.timers.Disarm(*this);
  if (calls_.has_active_calls()) {
    // Soon at first, so that clients that come and go quickly leave no heap of these.
    tick_ = std::min(2 * tick_, server_.endpoint.options.session_lease / 4);
    server_.endpoint.timers.WakeBy(*this, now + tick_);
  } else {
    table_.Delete(*this);
  }
}

void ServerSession::OnTimer(Instant now) {
  const EndpointOptions& options = server_.endpoint.options;
  silent_for_ = std::exchange(heard_, false) ? Duration::zero() : silent_for_ + tick_;
  if (closed_ || silent_for_ >= options.session_lease) return Close(/*tell_client=*/false, now);

  stalled_for_ = calls_.CheckStalled() ? stalled_for_ + tick_ : Duration::zero();
  if (stalled_for_ >= options.peer_timeout) {
    server_.endpoint.log.Write(
        LogLevel::kInfo, absl::StrCat("gave up stalled transfers with ", calls_.peer().address),
        now);
    calls_.GiveUpTransfers();
  }
  ScheduleTick(now);
}

void ServerSession::WatchTransfers() {
  if (!watching_transfers_) ScheduleTick(server_.endpoint.transport.Now());
}

void ServerSession::ScheduleTick(Instant now) {
  const EndpointOptions& options = server_.endpoint.options;
  watching_transfers_ = calls_.has_arriving_calls() || calls_.has_orders();
  tick_ = (watching_transfers_ ? std::min(options.peer_timeout, options.session_lease)
                               : options.session_lease) /
          4;
  server_.endpoint.timers.WakeBy(*this, now + tick_);
}

}  // namespace flit::internal
