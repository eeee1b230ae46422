#include "flit/rpc/server/server_session.h"

#include <algorithm>
#include <utility>

namespace flit::internal {

ServerSession::ServerSession(ServerContext& server, Rail& rail, const ServerLink::Terms& terms,
                             const wire::Parameters& agreed, uint64_t handshake, Peer peer)
    : features_(agreed.features),
      link_(rail, 0, terms, SendOptions(features_, /*avoids_offload=*/false)),
      calls_(server, link_, agreed, std::move(peer)),
      handshake_(handshake) {}

wire::Parameters ServerSession::Agreed(uint32_t index) const {
  return {.features = features_,
          .token = link_.terms().token,
          .session = index,
          .window = calls_.slots().window(),
          .max_message = calls_.max_message(),
          .max_packet = link_.terms().max_packet,
          .lease_us = static_cast<uint64_t>(calls_.server().options.session_lease.count() / 1000)};
}

void ServerSession::Secure(KeyResponder& responder, const wire::Parameters& welcome) {
  link_.SetCipher(responder.Finish(welcome, extras().key_answer));
}

ServerSession::Extras& ServerSession::extras() {
  if (extras_ == nullptr) extras_ = std::make_unique<Extras>();
  return *extras_;
}

void ServerSession::OnUnusualPacket(wire::Packet packet, const RxPacket& received, bool pinnable,
                                    const BurstTime& time, const Secrets& secrets) {
  const auto header = packet.header<wire::ClientHeader>();
  ServerLink* link = LinkOf(header.common.number, *time.rail);
  if (link == nullptr) return;
  if (received.from != link->terms().route &&
      !AcceptsSource(packet, received.from, *time.rail, secrets)) {
    return;
  }
  ServerContext& server = calls_.server();
  const uint8_t flags = header.common.flags;
  const Resequencer::Decision order = server.resequencer.Admit(
      header.common, link->largest_received(), wire::DecodePatience(flags), received, time);
  const bool avoids_offload = (flags & wire::kNoOffload) != 0;
  link->SetSendOptions(SendOptions(features_, avoids_offload));
  time.rail->has_unoffloaded_stream = avoids_offload && (flags & wire::kWantsCredit) != 0;
  is_unusual_ = has_rails_ || avoids_offload || order.has_waiting;
  if (order.kept) return server.resequencer.Release(header.common, time.now);

  if (link->BeginPacket(header, received.from, time)) {
    if ((flags & wire::kSpareRail) == 0) Follow(*link);
    Serve(packet, {received, pinnable, header.reply_grant, time.now, *time.rail, *link});
    if (received.marked && (features_ & wire::kUsesEcn) != 0) link->ReportMark();
  } else {
    ++server.stats.drops.duplicate;
  }
  if (order.has_waiting) server.resequencer.Release(header.common, time.now);
}

ServerLink* ServerSession::LinkOf(uint64_t number, Rail& rail) {
  const uint32_t index = wire::RailOf(number);
  if (index == 0) return &link_;
  if (index >= wire::kRails) {
    ++calls_.server().stats.drops.malformed;
    return nullptr;
  }
  has_rails_ = true;
  std::vector<std::unique_ptr<ServerLink>>& further = extras().further_links;
  if (further.size() < index) further.resize(index);
  std::unique_ptr<ServerLink>& link = further[index - 1];
  if (link == nullptr) {
    link = std::make_unique<ServerLink>(rail, index, link_.terms(),
                                        SendOptions(features_, /*avoids_offload=*/false));
    link->SetCipher(link_.shared_cipher());
  }
  return link.get();
}

// Answers can be thousands of times larger than what asks for them, and a source address can be
// forged. So an unproven address gets one packet, smaller than its own.
bool ServerSession::AcceptsSource(wire::Packet packet, const Route& from, Rail& rail,
                                  const Secrets& secrets) {
  if (from == link_.terms().route) return true;
  if (extras_ != nullptr && std::ranges::count(extras_->proven_routes, from) != 0) return true;
  const auto header = packet.header<wire::ClientHeader>();
  const uint64_t challenge = wire::StartOfRail(wire::RailOf(header.common.number)) |
                             wire::SequenceOf(secrets.Challenge(from, header.common.token));
  const std::optional<wire::Frame> proof = packet.Find(wire::FrameType::kProof);
  if (proof && proof->fields<uint64_t>() == challenge) {
    Trust(from);
    return true;
  }
  ++calls_.server().stats.drops.unproven_address;
  // A client that cannot answer a challenge is reset, and its new handshake proves the address.
  const bool can_prove = (features_ & wire::kProvesAddress) != 0;
  rail.writer.Open(from, wire::Header{.type = can_prove ? wire::PacketType::kChallenge
                                                        : wire::PacketType::kReset,
                                      .session = link_.terms().client_session,
                                      .token = header.common.token,
                                      .number = challenge});
  return false;
}

void ServerSession::Trust(const Route& route) {
  constexpr size_t kMostProvenRoutes = 2 * wire::kRails;
  std::vector<Route>& proven = extras().proven_routes;
  if (proven.empty()) proven.push_back(link_.terms().route);
  if (std::ranges::count(proven, route) != 0) return;
  if (proven.size() == kMostProvenRoutes) proven.erase(proven.begin());
  proven.push_back(route);
}

// Moves answers to a new lead. Earlier ones may be lost, so leave a gap to make the client ask.
void ServerSession::Follow(ServerLink& lead) {
  if (&lead == &calls_.answers().lead()) return;
  calls_.answers().SetLead(lead);
  lead.SkipNumber();
}

void ServerSession::Close(bool tell_client, uint32_t index) {
  if (tell_client) {
    calls_.answers().lead().SendReset((features_ & wire::kSaysFarewell) != 0
                                          ? std::optional(calls_.slots().LastThatMayHaveRun())
                                          : std::nullopt);
  }
  link_.WithdrawClaim();
  if (has_rails_) {
    for (const std::unique_ptr<ServerLink>& link : extras_->further_links) {
      if (link != nullptr) link->WithdrawClaim();
    }
  }
  calls_.Close(index);
}

size_t ServerSession::CountLinks() const {
  if (extras_ == nullptr) return 1;
  return 1 + std::ranges::count_if(extras_->further_links,
                                   [](const auto& link) { return link != nullptr; });
}

}  // namespace flit::internal
