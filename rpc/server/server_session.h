// One client's session at the server: its links, its calls and its lease.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "flit/base/timers.h"
#include "flit/rpc/handshake/crypto.h"
#include "flit/rpc/handshake/secrets.h"
#include "flit/rpc/link/server_link.h"
#include "flit/rpc/server/server_calls.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// Its only timer is a slow tick that finds stalled transfers and an expired lease. It counts ticks
// rather than time, so a pause of this host counts against the client as one tick at most.
class ServerSession final : public Timer, public TransferWatch {
 public:
  class Owner {
   public:
    virtual const Secrets& secrets() const = 0;
    virtual void OnClosed(const ServerSession& session) = 0;
    virtual void Delete(ServerSession& session) = 0;

   protected:
    ~Owner() = default;
  };

  ServerSession(Owner& table, ServerContext& server, Rail& rail, const ServerLink::Terms& terms,
                const wire::Parameters& agreed, uint64_t handshake, Peer peer, Instant now);

  uint64_t handshake() const { return handshake_; }
  const wire::Parameters& agreed() const { return agreed_; }
  bool Accepts(uint64_t token) const { return token == link_.terms().token && !closed_; }

  // Installs the session's cipher. With keys, call this before any packet.
  void Secure(KeyResponder& responder, const wire::Parameters& welcome) {
    key_answer_ = std::make_unique<wire::KeyAnswer>();
    link_.SetCipher(responder.Finish(welcome, *key_answer_));
  }
  const wire::KeyAnswer* key_answer() const { return key_answer_.get(); }
  PacketCipher* cipher() const { return link_.cipher(); }

  [[gnu::always_inline]] void OnPacket(const wire::Packet& packet, const RxPacket& received,
                                       bool pinnable, const BurstTime& time) {
    const auto header = packet.header<wire::ClientHeader>();
    ServerLink* link = &link_;
    const bool has_rails = wire::RailOf(header.common.number) != 0 || !further_links_.empty();
    if (has_rails) [[unlikely]] {
      link = LinkOf(header.common.number, *time.rail);
      if (link == nullptr) return;
    }
    if (received.from != link->terms().route) [[unlikely]] {
      if (!AcceptsSource(packet, received.from, *time.rail)) return;
    }
    if (!link->BeginPacket(header, received.from, time)) [[unlikely]] {
      ++server_.stats.drops.duplicate;
      return;
    }
    if (has_rails && (header.common.flags & wire::kSpareRail) == 0) [[unlikely]]
      Follow(*link);
    heard_ = true;
    calls_.OnFrames(packet, {received, pinnable, header.reply_grant, time.now, *time.rail, *link});
    link->EndPacket();
    if (calls_.keeps_replies()) server_.replies_wanted_at = time.now;
    if (calls_.has_arriving_calls() && !watching_transfers_) [[unlikely]]
      ScheduleTick(time.now);
  }

  // Records that the client has proved that it receives at this address.
  void Trust(const Route& route);

  // Ends the session. It stays in memory until its running handlers have answered.
  void Close(bool tell_client, Instant now);

  void OnTimer(Instant now) override;
  void WatchTransfers() override;

 private:
  // Null, and counted as a drop, if there can be no such rail.
  ServerLink* LinkOf(uint64_t number, Rail& rail);
  // Checks a packet that did not come from its link's address. If its source is unproven, this
  // sends a challenge there and returns false, and the packet is dropped.
  bool AcceptsSource(const wire::Packet& packet, const Route& from, Rail& rail);
  void Follow(ServerLink& lead);
  void ScheduleTick(Instant now);

  Owner& table_;
  ServerContext& server_;
  ServerLink link_;
  std::vector<std::unique_ptr<ServerLink>> further_links_;  // By rail, from the second.
  std::vector<Route> proven_routes_;  // Oldest first. Empty while there is only the handshake's.
  ServerCalls calls_;
  const wire::Parameters agreed_;
  const uint64_t handshake_;
  std::unique_ptr<wire::KeyAnswer> key_answer_;
  Duration tick_{};
  Duration silent_for_{};
  Duration stalled_for_{};
  bool heard_ = true;
  bool watching_transfers_ = false;
  bool closed_ = false;
};

}  // namespace flit::internal
