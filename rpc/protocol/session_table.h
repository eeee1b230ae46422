#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "flit/rpc/protocol/object_pool.h"
#include "flit/rpc/protocol/server_context.h"
#include "flit/rpc/protocol/server_session.h"

namespace flit::internal {

// An endpoint's server half: it answers handshakes, and routes packets to their sessions. A client
// costs it no memory until it has returned a cookie.
class SessionTable {
 public:
  SessionTable(Context& endpoint, CallSink& sink) : server_(endpoint, sink) {}

  ServerContext& context() { return server_; }
  const ServerContext& context() const { return server_; }
  size_t open_sessions() const { return by_handshake_.size(); }

  void OnData(const wire::Packet& packet, const RxPacket& received, bool pinnable,
              const BurstTime& time) {
    const auto header = packet.header();
    ServerSession* session = sessions_.AtIndex(header.session);
    if (session != nullptr && session->Accepts(header.token)) [[likely]] {
      session->OnPacket(packet, received, pinnable, time);
    } else {
      Reset(packet.header<wire::ClientHeader>(), received.from);
    }
  }
  void OnHello(const wire::Packet& packet, const Route& from, Instant now);
  void OnClose(const wire::Header& header, Instant now);

  // Lets requests go ahead for which memory has become free.
  bool has_granted_requests() const { return server_.memory.has_granted(); }
  void StartGrantedRequests();

  bool IsDrained(Instant now) const;
  void CloseAll(Instant now);

  // For ServerSession.
  void OnClosed(const ServerSession& session) { by_handshake_.erase(session.handshake()); }
  void Delete(ServerSession& session) { sessions_.Delete(&session); }

 private:
  void Reset(const wire::ClientHeader& header, const Route& from);
  void Refuse(const wire::Header& hello, const Route& from, wire::Refusal reason);
  ServerSession& Accept(const wire::Header& hello, const wire::Parameters& offer, const Route& from,
                        uint64_t handshake, Instant now);

  ServerContext server_;
  ObjectPool<ServerSession> sessions_;
  absl::flat_hash_map<uint64_t, ServerSession*> by_handshake_;
  uint64_t sessions_accepted_ = 0;
};

}  // namespace flit::internal
