// An endpoint's server half: it answers handshakes, and routes packets to their sessions. A client
// costs it no memory until it has returned a cookie.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "flit/base/object_pool.h"
#include "flit/rpc/handshake/handshake_setup.h"
#include "flit/rpc/handshake/key_offers.h"
#include "flit/rpc/handshake/server_identity.h"
#include "flit/rpc/server/lease_sweep.h"
#include "flit/rpc/server/server_context.h"
#include "flit/rpc/server/server_session.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

class SessionTable {
 public:
  struct Source {
    Rail& rail;
    const Route& route;
  };

  SessionTable(ServerContext& server, HandshakeSetup& handshakes, const std::string& local_address);

  size_t open_sessions() const { return by_handshake_.size(); }
  // It also has closed sessions whose handlers are running.
  const ObjectPool<ServerSession>& sessions() const { return sessions_; }

  ServerSession* Find(uint32_t index, uint64_t token) const {
    ServerSession* session = sessions_.AtIndex(index);
    return session != nullptr && session->Accepts(token) ? session : nullptr;
  }

  [[gnu::always_inline]] void OnData(wire::Packet packet, const RxPacket& received, bool pinnable,
                                     const BurstTime& time) {
    const auto header = packet.header();
    if (ServerSession* session = Find(header.session, header.token)) [[likely]] {
      session->OnPacket(packet, received, pinnable, time, handshakes_.secrets);
    } else {
      Reset(packet.header<wire::ClientHeader>(), {*time.rail, received.from});
    }
  }
  // With many sessions, few are in the cache. This starts loading those of a burst side by side.
  void PrefetchFor(std::span<const RxPacket> packets) const {
    if (sessions_.size() > kSessionsInCache) [[unlikely]]
      Prefetch(packets);
  }
  void OnHello(wire::Packet packet, Source from, Instant now);
  void OnClose(const wire::Header& header);
  // Answers a packet whose session is unknown.
  void Reset(const wire::ClientHeader& header, Source from);
  void OnKeysChanged();
  void OnRoutesClosed();

  // Work for the end of a poll: requests for which memory has become free, finished orders, and
  // closed sessions whose handlers have all answered.
  bool has_deferred_work() const {
    return server_.memory.has_granted() || !server_.finished_orders.empty() ||
           !server_.ended_sessions.empty();
  }
  void RunDeferredWork(Instant now);

  bool IsDrained(Instant now) const;
  void CloseAll();

 private:
  static constexpr size_t kSessionsInCache = 256;

  struct Hello {
    wire::Header header;
    wire::Parameters offer;
    Source from;
    uint64_t handshake;
    uint64_t key_id;
    std::optional<PlausibleOffer> key_offer;
  };

  void Prefetch(std::span<const RxPacket> packets) const;
  void Close(ServerSession& session, bool tell_client, bool is_renewing = false);
  void Refuse(const wire::Header& hello, Source from, wire::Refusal reason, uint64_t key_id = 0);
  void RefuseKey(const Hello& hello, Instant now);
  const ServerSession* Admit(const Hello& hello, Instant now);
  ServerSession& Accept(const Hello& hello, Instant now);

  ServerContext& server_;
  HandshakeSetup& handshakes_;
  const ServerIdentity identity_;
  ObjectPool<ServerSession> sessions_;
  LeaseSweep leases_;
  absl::flat_hash_map<uint64_t, ServerSession*> by_handshake_;
  absl::flat_hash_set<ServerSession*> near_sessions_;
  uint64_t sessions_accepted_ = 0;
};

}  // namespace flit::internal
