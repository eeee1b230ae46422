#include "flit/rpc/server/session_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

using wire::PacketType;

// A polling client that lacks a reply asks at least every 200 ms.
constexpr Duration kQuietClient = std::chrono::milliseconds(500);
constexpr size_t kOrdersPerPoll = 256;
constexpr int kTicksPerLease = 4;

wire::Header AnswerTo(const wire::Header& hello, PacketType type) {
  return {.type = type, .session = hello.session, .token = hello.token};
}

std::string Describe(SessionTable::Source source) {
  return source.rail.transport.Describe(source.route);
}

wire::Parameters WelcomeOf(const ServerSession& session) {
  return session.Agreed(ObjectPool<ServerSession>::IndexOf(&session));
}

}  // namespace

SessionTable::SessionTable(ServerContext& server, HandshakeSetup& handshakes,
                           const std::string& local_address)
    : server_(server),
      handshakes_(handshakes),
      identity_(local_address),
      leases_(server.timers, sessions_, server.options.session_lease / kTicksPerLease,
              [this](ServerSession& session) {
                if (session.CountSilentTick() >= kTicksPerLease)
                  Close(session, /*tell_client=*/false);
              }) {}

void SessionTable::Prefetch(std::span<const RxPacket> packets) const {
  // A packet of another kind only wastes a prefetch.
  const auto index_in = [](const RxPacket& packet) {
    return packet.bytes.size() < sizeof(wire::Header)
               ? 0
               : wire::Load<wire::Header>(packet.bytes.data()).session;
  };
  for (const RxPacket& packet : packets)
    sessions_.Prefetch<ServerSession::kBytesForSmallCall>(index_in(packet));
  for (const RxPacket& packet : packets) {
    const ServerSession* session = sessions_.AtIndex(index_in(packet));
    if (session == nullptr) continue;
    session->calls().slots().PrefetchFirstReply();
    if (session->cipher() != nullptr) PacketCipher::PrefetchObject(session->cipher());
  }
  if (handshakes_.crypto == nullptr) return;
  for (const RxPacket& packet : packets) {
    if (const ServerSession* session = sessions_.AtIndex(index_in(packet)))
      session->cipher()->Prefetch();
  }
}

void SessionTable::OnHello(wire::Packet packet, Source from, Instant now) {
  const auto header = packet.header();
  if (header.version != wire::kVersion) return Refuse(header, from, wire::Refusal::kOtherVersion);
  const std::optional<wire::Parameters> offer = packet.FindParameters();
  if (!offer) {
    ++server_.stats.drops.malformed;
    return;
  }
  if (server_.options.listen.empty()) return Refuse(header, from, wire::Refusal::kNotListening);
  if (server_.draining && !server_.streams->AwaitsRenewal())
    return Refuse(header, from, wire::Refusal::kShuttingDown);
  if (const bool uses_keys = (offer->features & wire::kUsesKeys) != 0;
      uses_keys != (handshakes_.crypto != nullptr)) {
    ++server_.stats.drops.unauthenticated;
    return Refuse(header, from, uses_keys ? wire::Refusal::kNoKeys : wire::Refusal::kKeyRequired);
  }

  const NearPaths* const near = from.rail.near;
  Hello hello = {header, *offer, from, handshakes_.secrets.HandshakeId(from.route, header.token)};
  if (!handshakes_.secrets.IsCookie(header.number, hello.handshake, now)) {
    wire::Header cookie = AnswerTo(header, PacketType::kCookie);
    cookie.number = handshakes_.secrets.Cookie(hello.handshake, now);
    TxPacket* sent = from.rail.writer.Open(from.route, cookie);
    if (sent == nullptr || near == nullptr || (offer->features & wire::kSharesMemory) == 0) return;
    if (const std::optional<NearOffer> memory = near->OfferTo(from.route))
      from.rail.writer.AddFrame(*sent, wire::FrameType::kNearOffer, *memory);
    return;
  }
  if (near != nullptr && near->is_required() && !near->IsNear(from.route))
    return Refuse(header, from, wire::Refusal::kOnlyNear);
  if (handshakes_.crypto) {
    if (const auto frame = packet.Find(wire::FrameType::kKeyOffer)) {
      hello.key_id = frame->fields<wire::KeyOffer>().key_id;
    }
    hello.key_offer = PlausibleOffer::Of(packet, *offer, *handshakes_.crypto);
    if (!hello.key_offer) return RefuseKey(hello, now);
    // A different key offer is a different handshake, since it needs a different answer.
    hello.handshake = handshakes_.secrets.HandshakeId(from.route, hello.key_offer->offer.filter);
    // The client asks whether a session is gone, and gets a welcome only if it is.
    if (offer->token != 0) {
      const uint8_t thread = wire::ThreadOf(offer->token);
      if (!identity_.IssuedToken(offer->token) ||
          handshakes_.thread_on_shared_port.value_or(thread) != thread) {
        return;
      }
      // Its cookie has proved the address that it asks from.
      if (ServerSession* alive = Find(offer->session, offer->token))
        return alive->Trust(from.route);
    }
  }

  // A repeated hello gets the same welcome for as long as its session lives, and after that a new
  // session with a new token, in which no old packet is valid.
  const auto known = by_handshake_.find(hello.handshake);
  const ServerSession* session = known != by_handshake_.end() ? known->second : Admit(hello, now);
  if (session == nullptr) return;
  const wire::KeyAnswer* answer = session->key_answer();
  wire::Header accepted = AnswerTo(header, PacketType::kWelcome);
  if (answer != nullptr)
    accepted.number = AnswerFilter(*hello.key_offer->key, hello.key_offer->offer, *answer);
  TxPacket* welcome = from.rail.writer.Open(from.route, accepted);
  if (welcome == nullptr) return;
  if (answer != nullptr) {
    from.rail.writer.AddFrame(*welcome, wire::FrameType::kKeyAnswer, *answer);
  } else {
    from.rail.writer.AddFrame(*welcome, wire::FrameType::kParameters, WelcomeOf(*session));
  }
}

const ServerSession* SessionTable::Admit(const Hello& hello, Instant now) {
  if (open_sessions() >= server_.options.limits.max_sessions) {
    server_.log.Write(
        LogLevel::kWarning,
        absl::StrCat("refused a session from ", Describe(hello.from), ": at the max_sessions of ",
                     server_.options.limits.max_sessions),
        now);
    Refuse(hello.header, hello.from, wire::Refusal::kFull);
    return nullptr;
  }
  if (!hello.key_offer) return &Accept(hello, now);

  const auto& [key, prologue, offer] = *hello.key_offer;
  const auto responder = handshakes_.crypto->Respond(key, prologue, offer);
  if (!responder.ok())
    server_.log.Write(LogLevel::kError, std::string(responder.status().message()), now);
  if (!responder.ok() || *responder == nullptr) {
    RefuseKey(hello, now);
    return nullptr;
  }
  ServerSession& session = Accept(hello, now);
  session.Secure(**responder, WelcomeOf(session));
  return &session;
}

ServerSession& SessionTable::Accept(const Hello& hello, Instant now) {
  const wire::Parameters& own = handshakes_.own;
  const std::optional<uint8_t> thread = handshakes_.thread_on_shared_port;
  uint64_t token = handshakes_.secrets.Draw();
  if (thread) token = wire::WithThread(token, *thread);
  const uint64_t features = own.features & ~(thread ? 0 : wire::kSharesPort);
  const wire::Parameters agreed{.features = hello.offer.features & features,
                                .token = hello.key_offer ? identity_.MarkToken(token) : token,
                                .window = std::min(hello.offer.window, own.window),
                                .max_message = std::min(hello.offer.max_message, own.max_message),
                                .max_packet = std::min(hello.offer.max_packet, own.max_packet)};
  const ServerLink::Terms terms{
      hello.from.route, agreed.token, hello.header.session,
      static_cast<uint16_t>(agreed.max_packet),
      static_cast<uint16_t>(std::min<uint32_t>(agreed.max_message, UINT16_MAX))};
  Peer peer{Describe(hello.from), ++sessions_accepted_,
            hello.key_offer ? hello.key_offer->key->name : ""};
  ServerSession* session =
      sessions_.New(server_, hello.from.rail, terms, agreed, hello.handshake, std::move(peer));
  leases_.Start(now);
  by_handshake_.emplace(hello.handshake, session);
  if (hello.from.rail.IsNear(hello.from.route)) near_sessions_.insert(session);
  return *session;
}

void SessionTable::RefuseKey(const Hello& hello, Instant now) {
  ++server_.stats.drops.unauthenticated;
  // This is not a warning, since a client that has several keys tries them in turn.
  if (server_.options.log) {
    server_.log.Write(LogLevel::kInfo, "authentication failed for " + Describe(hello.from), now);
  }
  Refuse(hello.header, hello.from, wire::Refusal::kWrongKey, hello.key_id);
}

void SessionTable::Close(ServerSession& session, bool tell_client, bool is_renewing) {
  if (session.closed()) return;
  server_.streams->OnSessionClosed(session.calls(), is_renewing);
  session.Close(tell_client, ObjectPool<ServerSession>::IndexOf(&session));
  by_handshake_.erase(session.handshake());
  near_sessions_.erase(&session);
  if (!session.calls().has_active_calls()) sessions_.Delete(&session);
}

void SessionTable::OnClose(const wire::Header& header) {
  if (ServerSession* session = Find(header.session, header.token)) {
    Close(*session, /*tell_client=*/false, (header.flags & wire::kRenewing) != 0);
  } else {
    ++server_.stats.drops.unknown_session;
  }
}

void SessionTable::OnKeysChanged() {
  sessions_.ForEach([this](ServerSession& session) {
    if (session.cipher()->key().removed) Close(session, /*tell_client=*/true);
  });
}

void SessionTable::OnRoutesClosed() {
  std::vector<ServerSession*> lost;
  for (ServerSession* session : near_sessions_) {
    if (session->HasLostItsRoute()) lost.push_back(session);
  }
  for (ServerSession* session : lost) Close(*session, /*tell_client=*/false);
}

void SessionTable::RunDeferredWork(Instant now) {
  while (auto* transfer = static_cast<InboundTransfer*>(server_.memory.PopGranted())) {
    transfer->call->owner->StartReceiving(*transfer);
  }
  auto& finished = server_.finished_orders;
  for (size_t left = std::min(finished.size(), kOrdersPerPoll); left != 0; --left) {
    std::unique_ptr<Order> order = std::move(finished.front());
    finished.pop_front();
    ServerCalls::ReportOrder(std::move(order), now);
  }
  for (const uint32_t index : std::exchange(server_.ended_sessions, {}))
    sessions_.Delete(sessions_.AtIndex(index));
}

bool SessionTable::IsDrained(Instant now) const {
  return server_.active_calls == 0 && server_.streams->IsDrained() &&
         (server_.retained_bytes == 0 || now - server_.replies_wanted_at >= kQuietClient);
}

void SessionTable::CloseAll() {
  sessions_.ForEach([this](ServerSession& session) { Close(session, /*tell_client=*/true); });
}

void SessionTable::Reset(const wire::ClientHeader& header, Source from) {
  ++server_.stats.drops.unknown_session;
  from.rail.writer.Open(
      from.route, wire::Header{.type = PacketType::kReset,
                               .session = header.client_session,
                               .token = header.common.token,
                               .number = wire::StartOfRail(wire::RailOf(header.common.number))});
}

void SessionTable::Refuse(const wire::Header& hello, Source from, wire::Refusal reason,
                          uint64_t key_id) {
  wire::Header refusal = AnswerTo(hello, PacketType::kRefuse);
  refusal.flags = static_cast<uint8_t>(reason);
  refusal.number = key_id;
  from.rail.writer.Open(from.route, refusal);
}

}  // namespace flit::internal
