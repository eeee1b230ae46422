#include "flit/rpc/client/connection.h"

namespace flit::internal {

Connection::Connection(ClientContext& client, ClientCalls& calls,
                       std::span<const std::string> addresses, ClientLink::Terms terms, Instant now)
    : first_(client.rails.For(terms.session_rail), terms, now) {
  if (addresses.size() > 1)
    rails_ = std::make_unique<SessionRails>(client, calls, addresses, first_, now);
}

bool Connection::ReplaceLeadIfDead(Instant now) {
  if (rails_ == nullptr || !rails_->ReplaceLeadIfDead(now)) return false;
  lead_ = &rails_->lead();
  return true;
}

void Connection::AddStats(SessionStats& stats, double rate_cap) const {
  stats.rate_bits_per_s = BitsPerSecond(lead_->throttle().rate(rate_cap));
  stats.rtt = lead_->rtt().smoothed();
  stats.min_rtt = lead_->rtt().minimum();
  stats.latest_rtt = lead_->rtt().latest();
  stats.rtt_samples = lead_->rtt().samples();
  stats.packet_bytes = lead_->max_datagram();
  if (lead_->cipher() != nullptr) stats.key = lead_->cipher()->key().name;
  stats.credit_bytes = lead_->credits().piece_window();
  stats.bytes_in_flight = lead_->credits().in_flight();
  if (rails_ != nullptr) rails_->AddStats(stats, rate_cap);
}

}  // namespace flit::internal
