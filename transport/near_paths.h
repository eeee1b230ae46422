// The interface to shared memory, for a transport that has it beside a socket. A *near* route leads
// to a pair of rings, which this endpoint shares with one other on its host.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "flit/transport/transport.h"

namespace flit::internal {

// What a server tells each client that might be on its host. It goes on the wire as it is.
struct NearOffer {
  using Id = std::array<uint64_t, 2>;

  Id id = {};  // It names the server's Unix socket. Random, but for the port in its last 16 bits.
  // The UDP ports as the server sees them, which differ from the client's if a relay is between.
  uint16_t server_port = 0;
  uint16_t client_port = 0;
  uint32_t reserved = 0;
};

class NearPaths {
 public:
  // The most that a session should have in flight on a near route, in each direction.
  static constexpr uint32_t kWindow = 96 * 1024;

  struct Outcome {
    std::optional<Route> route = {};
    const char* why_not = nullptr;  // A literal.
  };

  using OnClosed = std::function<void(bool has_lost_a_server)>;

  // Call before any Receive(). `on_closed` runs inside that, after a near route has closed for good
  // and all that its peer sent has been given out.
  virtual void Attach(const std::atomic<Instant>& latest_poll, OnClosed on_closed) = 0;

  // Whether sessions must use near routes.
  virtual bool is_required() const = 0;
  virtual bool IsNear(const Route& route) const = 0;
  virtual bool IsClosed(const Route& route) const = 0;
  virtual size_t peer_count() const = 0;

  // Nullopt if this endpoint accepts no near peers.
  virtual std::optional<NearOffer> OfferTo(const Route& client) const = 0;
  // Takes up an offer that came from `server`. Packets may be sent on the new route at once. If the
  // server then declines, they bounce.
  virtual Outcome Accept(const NearOffer& offer, const Route& server) = 0;

  // Whether near packets are expected, so that Receive() is cheap and worth repeating.
  virtual bool is_busy() const = 0;
  // Call before waiting on the transport. Returns false if there is work already.
  virtual bool PrepareToSleep() = 0;

 protected:
  virtual ~NearPaths() = default;
};

}  // namespace flit::internal
