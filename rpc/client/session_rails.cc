#include "flit/rpc/client/session_rails.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

// Taking a link down by mistake costs some duplicates, and lasts until its next answer.
constexpr int kMissesToGoDown = 3;
constexpr Duration kSilenceToGoDown = std::chrono::milliseconds(20);
constexpr Duration kLongestResolveInterval = std::chrono::milliseconds(200);
constexpr Duration kTimeToAnswer = std::chrono::milliseconds(2);
// A rail that turns out later than this to be another's only draws a warning.
constexpr Duration kTimeToFindMistake = std::chrono::seconds(1);
constexpr size_t kMostPingsLogged = 32;

uint32_t BitOf(const ClientLink& link) { return 1U << link.session_rail(); }

bool SeemsDead(const ClientLink& link, Duration peer_timeout) {
  return link.silence() >= peer_timeout ||
         (link.misses() >= kMissesToGoDown && link.silence() >= kSilenceToGoDown);
}

}  // namespace

SessionRails::SessionRails(ClientContext& client, ClientCalls& calls,
                           std::span<const std::string> addresses, ClientLink& first, Instant now)
    : client_(client),
      calls_(calls),
      addresses_(addresses),
      lead_(&first),
      links_(addresses.size()),
      up_(BitOf(first)),
      proven_(up_),
      opened_at_(now) {
  links_[first.session_rail()] = &first;
}

// A rate cap covers the whole session, so only the lead is used: one link can keep to it exactly.
uint32_t SessionRails::Usable(double rate_cap) const {
  return rate_cap < cc::kUnlimitedRate ? BitOf(*lead_) : up_;
}

void SessionRails::OpenMissingLinks(Instant now) {
  resolve_at_ = kNever;
  resolve_interval_ = std::min(2 * resolve_interval_, kLongestResolveInterval);
  for (uint32_t rail = 0; rail < links_.size(); ++rail) {
    if (links_[rail] != nullptr) continue;
    Rail& own = client_.rails.For(rail);
    const auto route = own.transport.Resolve(addresses_[rail]);
    if (route.ok() && route->has_value()) {
      links_[rail] = owned_.emplace_back(lead_->MakeSpare(own, rail, **route, now)).get();
    } else {
      resolve_at_ = now + resolve_interval_;
    }
  }
}

bool SessionRails::TransmitOnSpares(Instant now, double rate_cap, bool may_send_data,
                                    Instant& wake_at) {
  if (now >= resolve_at_) OpenMissingLinks(now);
  const uint32_t usable = Usable(rate_cap);
  bool sent_all = true;
  for (ClientLink* link : links_) {
    if (link == nullptr || link == lead_) continue;
    link->BeginBurst(now, rate_cap, client_.AwaitedCalls());
    if (may_send_data && (usable & BitOf(*link)) != 0) calls_.TransmitOnSpare(*link, usable, now);
    sent_all &= link->EndBurst() || !IsUp(*link);
    wake_at = std::min(wake_at, link->throttle().wake_at());
  }
  return sent_all;
}

bool SessionRails::IsWatched(const ClientLink& spare, bool waiting) const {
  return &spare != lead_ && (waiting || (IsUp(spare) && spare.awaits_answer()));
}

Instant SessionRails::NextCheck(bool waiting) const {
  Instant next = waiting ? resolve_at_ : kNever;
  for (const ClientLink* link : links_) {
    if (link != nullptr && IsWatched(*link, waiting)) next = std::min(next, link->loss_timer_due());
  }
  return next;
}

bool SessionRails::CheckSpares(Instant now, bool waiting) {
  bool has_work = waiting && now >= resolve_at_;
  if (has_work) OpenMissingLinks(now);
  for (ClientLink* link : links_) {
    if (link == nullptr || !IsWatched(*link, waiting) || now < link->loss_timer_due()) continue;
    has_work = true;
    link->OnLossTimer(now);
    if (!IsUp(*link)) {
      if ((proven_ & BitOf(*link)) == 0) TryNextAddress(*link);
      if (link->unresolved_packets() >= kMostPingsLogged) calls_.Abandon(*link, now);
    } else if (SeemsDead(*link, client_.options.peer_timeout)) {
      TakeDown(*link, now);
    }
  }
  return has_work;
}

// A rail's name may have several addresses, of which only one leads to the server.
void SessionRails::TryNextAddress(ClientLink& link) {
  Transport& transport = link.rail().transport;
  const std::string& address = addresses_[link.session_rail()];
  const auto first = transport.Resolve(address);
  if (!first.ok() || !first->has_value()) return;
  const std::vector<Route> further = transport.FurtherRoutes(address);
  auto next = link.route() == **first ? further.begin() : std::ranges::find(further, link.route());
  if (next != further.end() && *next == link.route()) ++next;
  link.Reroute(next == further.end() ? **first : *next);
}

bool SessionRails::ReplaceLeadIfDead(Instant now) {
  if (up_ == BitOf(*lead_) || !SeemsDead(*lead_, client_.options.peer_timeout)) return false;
  TakeDown(*lead_, now);
  lead_->SetSpare(true);
  lead_ = links_[std::countr_zero(up_)];
  lead_->SetSpare(false);
  // Gaps on a spare are ignored, yet the server may have sent answers on it, so ask for them again.
  calls_.OnGap(*lead_);
  return true;
}

void SessionRails::TakeDown(ClientLink& link, Instant now) {
  up_ &= ~BitOf(link);
  ++failures_[link.session_rail()];
  ++client_.stats.rail_failures;
  client_.log.Write(LogLevel::kInfo,
                    absl::StrCat("the rail to ", addresses_[link.session_rail()], " is silent"),
                    now);
  calls_.Abandon(link, now);
}

void SessionRails::OnAnswer(ClientLink& link, Instant now) {
  if (IsUp(link) || link.misses() != 0 || link.acked_none()) return;
  up_ |= BitOf(link);
  calls_.OnRailsChanged();
  if ((std::exchange(proven_, proven_ | BitOf(link)) & BitOf(link)) == 0) return;
  link.ForgetCongestion(now);
  client_.log.Write(LogLevel::kInfo,
                    absl::StrCat("the rail to ", addresses_[link.session_rail()], " is back"), now);
}

bool SessionRails::IsProven(uint32_t rail, Instant now) {
  if (rail >= links_.size() || links_[rail] == nullptr) return false;
  const uint32_t bit = 1U << rail;
  if ((proven_ & bit) != 0) return true;
  latest_reset_at_ = now;
  misses_at_reset_ = links_[rail]->misses();
  if ((std::exchange(misdirected_, misdirected_ | bit) & bit) == 0) {
    misdirected_at_ = now;
    client_.log.Write(
        LogLevel::kWarning,
        absl::StrCat(addresses_[rail], " does not know the session that ",
                     addresses_[lead_->session_rail()], " has; are they rails of one endpoint?"),
        now);
  }
  return false;
}

absl::StatusOr<bool> SessionRails::CheckAddresses(Instant now) const {
  const uint32_t foreign = misdirected_ & ~proven_;
  // Another endpoint answers every ping with a Reset. A rail that has gone quiet is only down.
  if (foreign == 0 || misdirected_at_ > opened_at_ + kTimeToFindMistake ||
      links_[std::countr_zero(foreign)]->misses() > misses_at_reset_ + kMissesToGoDown)
    return has_checked_addresses(now) || now >= opened_at_ + kTimeToAnswer;
  // The Reset may be forged, or be from a server that has just restarted. So the rail gets time to
  // answer after all, and must bring another, and the lead must have been answered since.
  if (latest_reset_at_ < misdirected_at_ + kSilenceToGoDown ||
      lead_->server_heard_at() < misdirected_at_)
    return false;
  return absl::InvalidArgumentError(absl::StrCat(
      addresses_[lead_->session_rail()], " and ", addresses_[std::countr_zero(foreign)],
      " are different endpoints, but commas join the rails of one. To call several servers, give "
      "a flit::ReplicaSet a list that has each address by itself"));
}

bool SessionRails::has_checked_addresses(Instant now) const {
  return std::popcount(proven_) == std::ssize(links_) || now > opened_at_ + kTimeToFindMistake;
}

void SessionRails::AddStats(SessionStats& stats, double rate_cap) const {
  for (uint32_t rail = 0; rail < links_.size(); ++rail) {
    RailStats& each = stats.rails.emplace_back(
        RailStats{.address = addresses_[rail], .failures = failures_[rail]});
    const ClientLink* link = links_[rail];
    if (link == nullptr) continue;
    each.up = IsUp(*link);
    each.leads = link == lead_;
    each.rtt = link->rtt().smoothed();
    each.rate_bits_per_s = BitsPerSecond(link->throttle().rate(rate_cap));
    each.bytes = link->bytes_moved();
    if (link != lead_ && each.up) stats.bytes_in_flight += link->credits().in_flight();
  }
}

}  // namespace flit::internal
