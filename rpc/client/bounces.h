// Holds the packets that the network has returned, until those that arrived earlier have been read.
// A server's last replies would otherwise lose a race with the report of its death.
#pragma once

#include <utility>
#include <vector>

#include "flit/base/timers.h"
#include "flit/rpc/function.h"
#include "flit/rpc/wire/wire.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// A Hello or a ClientData.
struct BouncedPacket {
  wire::Header header;
  uint32_t client_session;
  bool port_is_closed;
};

// It uses a timer, since timers wait for the receive queue to empty.
class Bounces final : public BounceSink, private Timer {
 public:
  using Deliver = Function<void(const BouncedPacket&, Instant)>;

  Bounces(TimerQueue& timers, Deliver deliver) : timers_(timers), deliver_(std::move(deliver)) {}

  void OnBounce(const Bounce& bounce) override {
    if (bounce.start.size() < sizeof(wire::ClientHeader) || held_.size() >= kMostHeld) return;
    const auto header = wire::Load<wire::ClientHeader>(bounce.start.data());
    const bool is_hello = header.common.type == wire::PacketType::kHello;
    if (!is_hello && header.common.type != wire::PacketType::kClientData) return;
    held_.push_back({header.common, is_hello ? header.common.session : header.client_session,
                     bounce.port_is_closed});
    timers_.WakeBy(*this, Instant{});
  }

 private:
  static constexpr size_t kMostHeld = 4096;

  void OnTimer(Instant now) override {
    for (const BouncedPacket& packet : std::exchange(held_, {})) deliver_(packet, now);
  }

  TimerQueue& timers_;
  Deliver deliver_;
  std::vector<BouncedPacket> held_;
};

}  // namespace flit::internal
