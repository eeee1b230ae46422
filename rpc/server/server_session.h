// One client's session at the server: its links, its calls and its lease.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "flit/rpc/handshake/crypto.h"
#include "flit/rpc/handshake/secrets.h"
#include "flit/rpc/link/server_link.h"
#include "flit/rpc/server/server_calls.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {

// A server may have a million of these, so it has no timer, and what few sessions need is made on
// demand.
class ServerSession {
 public:
  // What a small call touches lies within this many bytes of the start.
  static constexpr size_t kBytesForSmallCall = 320;

  ServerSession(ServerContext& server, Rail& rail, const ServerLink::Terms& terms,
                const wire::Parameters& agreed, uint64_t handshake, Peer peer);

  uint64_t handshake() const { return handshake_; }
  // The Parameters of its welcome.
  wire::Parameters Agreed(uint32_t index) const;
  bool Accepts(uint64_t token) const {
    return Usually(token == link_.terms().token) && Usually(!closed());
  }
  const ServerCalls& calls() const { return calls_; }
  const ServerLink& first_link() const { return link_; }
  size_t CountLinks() const;

  // Installs the session's cipher. With keys, call this before any packet.
  void Secure(KeyResponder& responder, const wire::Parameters& welcome);
  // Null without keys.
  const wire::KeyAnswer* key_answer() const {
    return cipher() == nullptr ? nullptr : &extras_->key_answer;
  }
  PacketCipher* cipher() const { return link_.cipher(); }

  [[gnu::always_inline]] void OnPacket(wire::Packet packet, const RxPacket& received, bool pinnable,
                                       const BurstTime& time, const Secrets& secrets) {
    const auto header = packet.header<wire::ClientHeader>();
    if (!link_.IsNext(header.common.number) || Seldom(is_unusual_) || Seldom(received.marked) ||
        Seldom((header.common.flags & wire::kNoOffload) != 0) ||
        Seldom(received.from != link_.terms().route)) {
      return OnUnusualPacket(packet, received, pinnable, time, secrets);
    }
    link_.BeginNextPacket(header, time);
    Serve(packet, {received, pinnable, header.reply_grant, time.now, *time.rail, link_});
  }

  // Records that the client has proved that it receives at this address.
  void Trust(const Route& route);

  bool HasLostItsRoute() const { return link_.rail().IsClosed(link_.terms().route); }

  // Counts a tick of the lease, and returns how many in a row have passed without a packet.
  int CountSilentTick() { return silent_ticks_++; }

  // Ends the session. It must stay in memory while calls().has_active_calls().
  void Close(bool tell_client, uint32_t index);
  bool closed() const { return calls_.closed(); }

 private:
  struct Extras {
    std::vector<std::unique_ptr<ServerLink>> further_links;  // By rail, from the second.
    std::vector<Route> proven_routes;  // Oldest first. Empty while there is only the handshake's.
    wire::KeyAnswer key_answer;
  };

  [[gnu::always_inline]] void Serve(wire::Packet packet, const ServerCalls::Arrival& arrival) {
    silent_ticks_ = 0;
    ServerLink& link = arrival.link;
    calls_.OnFrames(packet, arrival);
    link.EndPacket();
    if (calls_.keeps_replies()) calls_.server().replies_wanted_at = arrival.now;
  }

  // For a packet that is out of order, marked or from a new address, and for an unusual session.
  void OnUnusualPacket(wire::Packet packet, const RxPacket& received, bool pinnable,
                       const BurstTime& time, const Secrets& secrets);
  // Null, and counted as a drop, if there can be no such rail.
  ServerLink* LinkOf(uint64_t number, Rail& rail);
  // Checks a packet that did not come from its link's address. If its source is unproven, this
  // sends a challenge there and returns false, and the packet is dropped.
  bool AcceptsSource(wire::Packet packet, const Route& from, Rail& rail, const Secrets& secrets);
  void Follow(ServerLink& lead);
  Extras& extras();

  uint8_t silent_ticks_ = 0;
  bool has_rails_ = false;
  bool is_unusual_ = false;  // It has rails, avoids offload, or has packets in the Resequencer.
  const uint32_t features_;
  ServerLink link_;
  ServerCalls calls_;
  const uint64_t handshake_;
  std::unique_ptr<Extras> extras_;
};

// With its pool's header it fills six cache lines, which keeps an idle session under 512 bytes.
static_assert(sizeof(ServerSession) - sizeof(Peer) <= 304);

}  // namespace flit::internal
