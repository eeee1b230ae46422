// Turns "host:port" into a queue pair by asking that UDP port, and answers others who ask this
// endpoint's. The adapter's watcher reads the socket; all else is for the endpoint's thread.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/base/fork.h"
#include "flit/transport/udp/control_messages.h"
#include "flit/transport/udp/peer_lookup.h"
#include "flit/transport/udp/socket_address.h"
#include "flit/transport/udp/udp_socket.h"
#include "flit/transport/verbs/adapter/adapter.h"
#include "flit/transport/verbs/exchange/introduction.h"
#include "flit/transport/verbs/exchange/recent_map.h"

namespace flit::internal::verbs {

class Exchange {
 public:
  Exchange(Adapter& adapter, UdpSocket socket, uint32_t queue_number, uint32_t queue_key);
  ~Exchange() { adapter_.watcher->Remove(socket_.fd.get()); }

  absl::Status Start(uint64_t secret);
  void SetQueueNumber(uint32_t number) { queue_number_ = number; }

  std::string LocalAddress() const { return FormatRoute(socket_.local); }

  // The latest answer from `address`, or nullopt before the first. It asks again as well, so a
  // caller that repeats this learns of a restart.
  absl::StatusOr<std::optional<QueueAddress>> Ask(std::string_view address, Instant now);

  // The UDP address from which `peer` introduced itself, unless that is long ago.
  std::optional<Route> AddressOf(const QueueAddress& peer) const;

  uint64_t strays() const { return strays_.load(std::memory_order_relaxed); }

 private:
  struct Inquiry {
    uint64_t nonce;
    Instant asked_at;
  };

  std::optional<Introduction> AskRoute(const Route& route, Instant now);
  void Serve();
  void OnQuestion(const Introduction& question, const Route& from);
  void OnAnswer(const Introduction& answer, const Route& from);
  void Remember(const QueueAddress& peer, const Route& from);
  void Send(Introduction::Kind kind, uint64_t nonce, const Route& to) const;
  absl::Status CheckReachable(const Introduction& peer) const;

  Adapter& adapter_;
  UdpSocket socket_;
  std::atomic<uint32_t> queue_number_;
  const uint32_t queue_key_;
  PeerLookup lookup_;
  uint64_t next_nonce_ = 0;
  RecentMap<decltype(Route::bytes), Inquiry> inquiries_;
  std::atomic<uint64_t> strays_ = 0;

  mutable std::mutex mutex_;
  // By nonce rather than by source: a host with several addresses may answer from another.
  RecentMap<uint64_t, std::optional<Introduction>> answers_;
  mutable RecentMap<QueueAddress, Route> addresses_;

  // A child must not keep the port bound.
  ForkWatch fork_{[this] { socket_.fd = UniqueFd(); }};
};

}  // namespace flit::internal::verbs
