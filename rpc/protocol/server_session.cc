#include "flit/rpc/protocol/server_session.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/protocol/session_table.h"

namespace flit::internal {

ServerSession::ServerSession(SessionTable& table, ServerContext& server,
                             const ServerLink::Terms& terms, const wire::Parameters& agreed,
                             uint64_t handshake, Peer peer, Instant now)
    : table_(table),
      server_(server),
      link_(server, terms),
      calls_(server, link_, agreed, std::move(peer)),
      agreed_(agreed),
      handshake_(handshake) {
  ScheduleTick(now);
}

void ServerSession::Close(bool tell_client, Instant now) {
  if (!std::exchange(closed_, true)) {
    if (tell_client) link_.SendReset();
    link_.WithdrawClaim();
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
        LogLevel::kInfo, absl::StrCat("gave up stalled requests from ", calls_.peer().address),
        now);
    calls_.RefuseArrivingCalls();
  }
  ScheduleTick(now);
}

void ServerSession::ScheduleTick(Instant now) {
  const EndpointOptions& options = server_.endpoint.options;
  watching_transfers_ = calls_.has_arriving_calls();
  tick_ = (watching_transfers_ ? std::min(options.peer_timeout, options.session_lease)
                               : options.session_lease) /
          4;
  server_.endpoint.timers.WakeBy(*this, now + tick_);
}

}  // namespace flit::internal
