// A simulated endpoint's Transport. As on a real NIC, a tail is read only when its packet leaves.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "flit/transport/sim/world.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class SimSocket final : public Transport, public SimWorld::Socket {
 public:
  static absl::StatusOr<std::unique_ptr<Transport>> Open(std::shared_ptr<SimWorld> world,
                                                         uint32_t host, std::string_view address);

  SimSocket(std::shared_ptr<SimWorld> world, SimAddress address);
  ~SimSocket() override;

  const TransportProperties& properties() const override { return properties_; }
  TransportCounters counters() const override { return counters_; }
  std::string LocalAddress() const override { return world_->Describe(address_); }
  absl::StatusOr<std::optional<Route>> Resolve(std::string_view address) override;
  std::string Describe(const Route& route) const override;
  absl::StatusOr<std::unique_ptr<Registration>> Register(std::span<std::byte> memory) override;
  absl::StatusOr<std::unique_ptr<RdmaQueue>> OpenRdmaQueue(const Route& peer) override;
  size_t Acquire(std::span<TxBuffer> buffers) override;
  void Send(std::span<const TxPacket> packets) override;
  size_t Reclaim(bool force) override;
  RxBurst Receive() override;
  void ReportBouncesTo(BounceSink& sink) override { bounce_sink_ = &sink; }
  PacketPin Pin(const RxPacket& packet) override;
  void Wait(Instant until) override;
  Instant EarliestArrival() override {
    return waiting_.empty() ? world_->now() : waiting_.front()->arrived_at;
  }
  void Wake() override;
  void ClearWake() override { woken_ = false; }
  int Descriptor() override { return -1; }
  void Follow(Transport& first) override;

  void Drive(std::function<Instant()> poll) override { poll_ = std::move(poll); }
  bool Accept(SimPacket::Ptr packet) override;
  void PollSoon() override;
  void OnPollDue(SimWorld::Step step) override;
  void OnTransmitted() override;
  void Crash() override;
  bool crashed() const override { return crashed_; }

 private:
  struct Transmission {
    SimPacket* packet;  // Owned by its event.
    std::span<const std::byte> tail;
    uint64_t number;
  };

  SimHost& host() { return world_->host(address_.host); }
  bool HasPackets() const;
  void PollAt(Instant when);
  void ReadTail(Transmission& transmission);

  const std::shared_ptr<SimWorld> world_;
  const SimAddress address_;
  const uint32_t id_;
  TransportProperties properties_;
  TransportCounters counters_;
  BounceSink* bounce_sink_ = nullptr;

  std::vector<std::unique_ptr<std::byte[]>> buffers_;
  std::vector<std::byte*> free_buffers_;
  std::deque<Transmission> transmitting_;
  uint64_t sent_ = 0;

  std::deque<SimPacket::Ptr> waiting_;
  std::vector<SimPacket::Ptr> lent_;
  std::vector<RxPacket> burst_;
  const std::shared_ptr<std::atomic<uint32_t>> pins_ = std::make_shared<std::atomic<uint32_t>>();

  SimSocket* first_ = this;  // The first of its endpoint's rails.
  std::vector<SimSocket*> followers_;
  std::function<Instant()> poll_;
  Instant timer_at_ = kNever;
  bool polling_soon_ = false;
  bool in_wait_ = false;
  bool crashed_ = false;
  std::atomic<bool> woken_ = false;
};

}  // namespace flit::internal
