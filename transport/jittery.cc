#include "flit/transport/jittery.h"

#include <algorithm>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "flit/transport/forwarding.h"

namespace flit::internal {
namespace {

constexpr size_t kBurst = 32;
// Past this many in one direction, packets are lost.
constexpr size_t kMostHeld = 16'384;
constexpr Duration kShortestSleep = std::chrono::microseconds(10);

class JitteryTransport final : public ForwardingTransport {
 public:
  JitteryTransport(std::unique_ptr<Transport> transport, Duration most, Environment& clock,
                   uint64_t seed)
      : ForwardingTransport(std::move(transport)),
        properties_(inner().properties()),
        clock_(clock),
        random_(seed),
        delays_(0, most.count()) {
    // No descriptor signals that a packet has fallen due.
    properties_.max_sleep = std::min(properties_.max_sleep, std::max(most / 8, kShortestSleep));
    properties_.receives_per_spin = 1;
  }

  const TransportProperties& properties() const override { return properties_; }
  size_t Reclaim(bool /*force*/) override { return 0; }

  void Send(std::span<const TxPacket> packets) override {
    const Instant now = clock_.Now();
    sending_.clear();
    for (const TxPacket& packet : packets) {
      if (packet.size != 0 && packet.size + packet.tail.size() <= properties_.max_packet) {
        Held held = {
            {packet.buffer.data, packet.buffer.data + packet.size}, packet.to, packet.options};
        held.bytes.insert(held.bytes.end(), packet.tail.begin(), packet.tail.end());
        Hold(outbound_, std::move(held), now);
      }
      sending_.push_back({.buffer = packet.buffer});
    }
    inner().Send(sending_);
    SendDue(now);
  }

  RxBurst Receive() override {
    const Instant now = clock_.Now();
    SendDue(now);
    const RxBurst arrived = inner().Receive();
    for (const RxPacket& packet : arrived.packets)
      Hold(inbound_, {{packet.bytes.begin(), packet.bytes.end()}, packet.from, 0, packet.marked},
           now);
    lent_.clear();
    burst_.clear();
    while (IsDue(inbound_, now) && burst_.size() < kBurst) {
      const Held& held = lent_.emplace_back(std::move(inbound_.extract(inbound_.begin()).mapped()));
      burst_.push_back({.bytes = held.bytes, .from = held.route, .marked = held.marked});
    }
    return {.packets = burst_, .drained = arrived.drained && !IsDue(inbound_, now)};
  }

  void Wait(Instant until) override {
    for (const Queue* queue : {&inbound_, &outbound_}) {
      if (!queue->empty()) until = std::min(until, queue->begin()->first);
    }
    inner().Wait(until);
  }

  bool FinishSending() override {
    SendDue(kNever);
    return inner().FinishSending();
  }

 private:
  struct Held {
    std::vector<std::byte> bytes;
    Route route;
    uint8_t options = 0;
    bool marked = false;
  };
  using Queue = std::multimap<Instant, Held>;

  static bool IsDue(const Queue& queue, Instant now) {
    return !queue.empty() && queue.begin()->first <= now;
  }

  void Hold(Queue& queue, Held held, Instant now) {
    if (queue.size() < kMostHeld) queue.emplace(now + Duration(delays_(random_)), std::move(held));
  }

  void SendDue(Instant now) {
    while (IsDue(outbound_, now)) {
      sending_.clear();
      for (TxBuffer buffer; IsDue(outbound_, now) && sending_.size() < kBurst &&
                            inner().Acquire({&buffer, 1}) != 0;) {
        const Held held = std::move(outbound_.extract(outbound_.begin()).mapped());
        std::ranges::copy(held.bytes, buffer.data);
        sending_.push_back({.buffer = buffer,
                            .size = static_cast<uint32_t>(held.bytes.size()),
                            .options = held.options,
                            .to = held.route});
      }
      if (sending_.empty()) return;
      inner().Send(sending_);
    }
  }

  TransportProperties properties_;
  Environment& clock_;
  std::mt19937_64 random_;
  std::uniform_int_distribution<int64_t> delays_;
  Queue outbound_;
  Queue inbound_;
  std::vector<TxPacket> sending_;
  std::vector<Held> lent_;  // The bytes of the latest burst.
  std::vector<RxPacket> burst_;
};

}  // namespace

std::unique_ptr<Transport> WithJitter(std::unique_ptr<Transport> transport, Duration most,
                                      Environment& clock, uint64_t seed) {
  return std::make_unique<JitteryTransport>(std::move(transport), most, clock, seed);
}

}  // namespace flit::internal
