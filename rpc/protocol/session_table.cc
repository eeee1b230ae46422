#include "flit/rpc/protocol/session_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

using wire::PacketType;

// A polling client that lacks a reply asks at least every 200 ms.
constexpr Duration kQuietClient = std::chrono::milliseconds(500);

wire::Header AnswerTo(const wire::Header& hello, PacketType type) {
  return {.type = type, .session = hello.session, .token = hello.token};
}

}  // namespace

void SessionTable::OnHello(const wire::Packet& packet, const Route& from, Instant now) {
  Context& endpoint = server_.endpoint;
  const auto hello = packet.header();
  if (hello.version != wire::kVersion) return Refuse(hello, from, wire::Refusal::kOtherVersion);
  const std::optional<wire::Parameters> offer = packet.FindParameters();
  if (!offer) {
    ++endpoint.stats.drops.malformed;
    return;
  }
  if (endpoint.options.listen.empty()) return Refuse(hello, from, wire::Refusal::kNotListening);
  if (server_.draining) return Refuse(hello, from, wire::Refusal::kShuttingDown);

  const uint64_t handshake = endpoint.secrets.HandshakeId(from, hello.token);
  if (!endpoint.secrets.IsCookie(hello.number, handshake, now)) {
    wire::Header cookie = AnswerTo(hello, PacketType::kCookie);
    cookie.number = endpoint.secrets.Cookie(handshake, now);
    endpoint.writer.Open(from, cookie);
    return;
  }

  // A repeated hello gets the same welcome for as long as its session lives, and after that a new
  // session with a new token, in which no old packet is valid.
  const auto known = by_handshake_.find(handshake);
  const bool repeated = known != by_handshake_.end();
  if (!repeated && open_sessions() >= endpoint.options.limits.max_sessions) {
    endpoint.log.Write(
        LogLevel::kWarning,
        absl::StrCat("refused a session from ", endpoint.transport.Describe(from),
                     ": at the max_sessions of ", endpoint.options.limits.max_sessions),
        now);
    return Refuse(hello, from, wire::Refusal::kFull);
  }
  const ServerSession& session =
      repeated ? *known->second : Accept(hello, *offer, from, handshake, now);
  wire::Parameters agreed = session.agreed();
  agreed.session = ObjectPool<ServerSession>::IndexOf(&session);
  if (TxPacket* welcome = endpoint.writer.Open(from, AnswerTo(hello, PacketType::kWelcome))) {
    endpoint.writer.AddFrame(*welcome, wire::FrameType::kParameters, agreed);
  }
}

ServerSession& SessionTable::Accept(const wire::Header& hello, const wire::Parameters& offer,
                                    const Route& from, uint64_t handshake, Instant now) {
  Context& endpoint = server_.endpoint;
  const Limits& limits = endpoint.options.limits;
  const wire::Parameters agreed{
      .token = endpoint.secrets.Draw(),
      .window = std::min(offer.window, limits.window),
      .max_message = std::min<uint32_t>(offer.max_message, limits.max_message_bytes),
      .max_packet = std::min(offer.max_packet, endpoint.max_packet),
      .lease_us = static_cast<uint64_t>(endpoint.options.session_lease.count() / 1000)};
  const ServerLink::Terms terms{from, agreed.token, hello.session, agreed.max_packet};
  ServerSession* session =
      sessions_.New(*this, server_, terms, agreed, handshake,
                    Peer{endpoint.transport.Describe(from), ++sessions_accepted_}, now);
  by_handshake_.emplace(handshake, session);
  return *session;
}

void SessionTable::OnClose(const wire::Header& header, Instant now) {
  ServerSession* session = sessions_.AtIndex(header.session);
  if (session != nullptr && session->Accepts(header.token)) {
    session->Close(/*tell_client=*/false, now);
  } else {
    ++server_.endpoint.stats.drops.unknown_session;
  }
}

void SessionTable::StartGrantedRequests() {
  while (auto* transfer = static_cast<InboundTransfer*>(server_.memory.PopGranted())) {
    transfer->call->owner->StartReceiving(*transfer);
  }
}

bool SessionTable::IsDrained(Instant now) const {
  return server_.active_calls == 0 &&
         (server_.retained_bytes == 0 || now - server_.replies_wanted_at >= kQuietClient);
}

void SessionTable::CloseAll(Instant now) {
  sessions_.ForEach([now](ServerSession& session) { session.Close(/*tell_client=*/true, now); });
}

void SessionTable::Reset(const wire::ClientHeader& header, const Route& from) {
  ++server_.endpoint.stats.drops.unknown_session;
  server_.endpoint.writer.Open(from, wire::Header{.type = PacketType::kReset,
                                                  .session = header.client_session,
                                                  .token = header.common.token});
}

void SessionTable::Refuse(const wire::Header& hello, const Route& from, wire::Refusal reason) {
  wire::Header refusal = AnswerTo(hello, PacketType::kRefuse);
  refusal.flags = static_cast<uint8_t>(reason);
  server_.endpoint.writer.Open(from, refusal);
}

}  // namespace flit::internal
