#include "flit/rpc/client/watchdog.h"

namespace flit::internal {

Watchdog::Finding Watchdog::Check(ClientContext& client, std::span<const std::string> addresses,
                                  Instant now) {
  // After this much silence, check whether the server has restarted.
  constexpr Duration kSuspiciousSilence = std::chrono::milliseconds(20);
  constexpr int kMissesToBelieveBounce = 3;

  SessionRails* rails = connection_.rails();
  Finding finding = {.has_packet_to_send =
                         rails != nullptr && rails->CheckSpares(now, is_waiting())};
  if (is_waiting() && now >= PingDue()) {
    // The ping's acknowledgement shows which packets were lost: see ClientCalls::ResendLost.
    link_.OnLossTimer(now);
    ++client.stats.loss_timeouts;
    finding.has_packet_to_send = true;
    if (connection_.ReplaceLeadIfDead(now)) return finding;
    finding.server_was_replaced =
        link_.silence() >= kSuspiciousSilence &&
        link_.rail().transport.WasReplaced(addresses[link_.session_rail()], link_.route());
    finding.server_is_dead = link_.silence() >= client.options.peer_timeout;
    finding.port_seems_closed = link_.has_bounced() && link_.misses() >= kMissesToBelieveBounce &&
                                link_.silence() >= kSuspiciousSilence;
  } else if (!is_waiting() && calls_.unsettled() && now >= SettleDue()) {
    calls_.Settle();
    link_.Shrink();
    finding.has_packet_to_send = true;
  }
  return finding;
}

}  // namespace flit::internal
