#include "flit/rpc/server/server_session.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::internal {

ServerSession::ServerSession(Owner& table, ServerContext& server, Rail& rail,
                             const ServerLink::Terms& terms, const wire::Parameters& agreed,
                             uint64_t handshake, Peer peer, Instant now)
    : table_(table),
      server_(server),
      link_(rail, 0, terms, server.draining),
      calls_(server, *this, link_, agreed, std::move(peer)),
      agreed_(agreed),
      handshake_(handshake) {
  ScheduleTick(now);
}

ServerLink* ServerSession::LinkOf(uint64_t number, Rail& rail) {
  const uint32_t index = wire::RailOf(number);
  if (index == 0) return &link_;
  if (index >= wire::kRails) {
    ++server_.stats.drops.malformed;
    return nullptr;
  }
  if (further_links_.size() < index) further_links_.resize(index);
  std::unique_ptr<ServerLink>& link = further_links_[index - 1];
  if (link == nullptr) {
    link = std::make_unique<ServerLink>(rail, index, link_.terms(), server_.draining);
    link->SetCipher(link_.shared_cipher());
  }
  return link.get();
}

// Answers can be thousands of times larger than what asks for them, and a source address can be
// forged. So an unproven address gets one packet, smaller than its own.
bool ServerSession::AcceptsSource(const wire::Packet& packet, const Route& from, Rail& rail) {
  if (from == link_.terms().route || std::ranges::count(proven_routes_, from) != 0) return true;
  const auto header = packet.header<wire::ClientHeader>();
  const uint64_t challenge =
      wire::StartOfRail(wire::RailOf(header.common.number)) |
      wire::SequenceOf(table_.secrets().Challenge(from, header.common.token));
  const std::optional<wire::Frame> proof = packet.Find(wire::FrameType::kProof);
  if (proof && proof->fields<uint64_t>() == challenge) {
    Trust(from);
    return true;
  }
  ++server_.stats.drops.unproven_address;
  // A client that cannot answer a challenge is reset, and its new handshake proves the address.
  const bool can_prove = (agreed_.features & wire::kProvesAddress) != 0;
  rail.writer.Open(from, wire::Header{.type = can_prove ? wire::PacketType::kChallenge
                                                        : wire::PacketType::kReset,
                                      .session = link_.terms().client_session,
                                      .token = header.common.token,
                                      .number = challenge});
  return false;
}

void ServerSession::Trust(const Route& route) {
  constexpr size_t kMostProvenRoutes = 2 * wire::kRails;
  if (proven_routes_.empty()) proven_routes_.push_back(link_.terms().route);
  if (std::ranges::count(proven_routes_, route) != 0) return;
  if (proven_routes_.size() == kMostProvenRoutes) proven_routes_.erase(proven_routes_.begin());
  proven_routes_.push_back(route);
}

// Moves answers to a new lead. Earlier ones may be lost, so leave a gap to make the client ask.
void ServerSession::Follow(ServerLink& lead) {
  if (&lead == &calls_.answers().lead()) return;
  calls_.answers().SetLead(lead);
  lead.SkipNumber();
}

void ServerSession::Close(bool tell_client, Instant now) {
  if (!std::exchange(closed_, true)) {
    if (tell_client) calls_.answers().lead().SendReset();
    link_.WithdrawClaim();
    for (const std::unique_ptr<ServerLink>& link : further_links_) {
      if (link != nullptr) link->WithdrawClaim();
    }
    calls_.DropAll();
    table_.OnClosed(*this);
    tick_ = std::chrono::microseconds(500);
  }
  server_.timers.Disarm(*this);
  if (calls_.has_active_calls()) {
    // Check again soon at first, so that closed sessions do not pile up when clients come and go.
    tick_ = std::min(2 * tick_, server_.options.session_lease / 4);
    server_.timers.WakeBy(*this, now + tick_);
  } else {
    table_.Delete(*this);
  }
}

void ServerSession::OnTimer(Instant now) {
  const EndpointOptions& options = server_.options;
  silent_for_ = std::exchange(heard_, false) ? Duration::zero() : silent_for_ + tick_;
  if (closed_ || silent_for_ >= options.session_lease) return Close(/*tell_client=*/false, now);

  stalled_for_ = calls_.CheckStalled() ? stalled_for_ + tick_ : Duration::zero();
  if (stalled_for_ >= options.peer_timeout) {
    server_.log.Write(LogLevel::kInfo,
                      absl::StrCat("gave up stalled transfers with ", calls_.peer().address), now);
    calls_.GiveUpTransfers();
  }
  ScheduleTick(now);
}

void ServerSession::WatchTransfers() {
  if (!watching_transfers_) ScheduleTick(server_.clock.Now());
}

void ServerSession::ScheduleTick(Instant now) {
  const EndpointOptions& options = server_.options;
  watching_transfers_ = calls_.has_arriving_calls() || calls_.has_orders();
  tick_ = (watching_transfers_ ? std::min(options.peer_timeout, options.session_lease)
                               : options.session_lease) /
          4;
  server_.timers.WakeBy(*this, now + tick_);
}

}  // namespace flit::internal
