// A transport that passes every call to another. Derive from it to change just some of them.
#pragma once

#include <memory>
#include <utility>

#include "flit/transport/transport.h"

namespace flit::internal {

class ForwardingTransport : public Transport {
 public:
  explicit ForwardingTransport(std::unique_ptr<Transport> inner) : inner_(std::move(inner)) {}

  void Send(std::span<const TxPacket> packets) override { inner_->Send(packets); }
  RxBurst Receive() override { return inner_->Receive(); }
  const TransportProperties& properties() const override { return inner_->properties(); }
  TransportCounters counters() const override { return inner_->counters(); }
  std::string LocalAddress() const override { return inner_->LocalAddress(); }
  absl::StatusOr<std::optional<Route>> Resolve(std::string_view address) override {
    return inner_->Resolve(address);
  }
  std::vector<Route> FurtherRoutes(std::string_view address) override {
    return inner_->FurtherRoutes(address);
  }
  std::optional<Route> FromAnotherPort(const Route& route) override {
    return inner_->FromAnotherPort(route);
  }
  bool WasReplaced(std::string_view address, const Route& route) override {
    return inner_->WasReplaced(address, route);
  }
  std::string Describe(const Route& route) const override { return inner_->Describe(route); }
  uint32_t FirstHopLimit(const Route& route) override { return inner_->FirstHopLimit(route); }
  absl::StatusOr<std::unique_ptr<Registration>> Register(std::span<std::byte> memory) override {
    return inner_->Register(memory);
  }
  absl::StatusOr<std::unique_ptr<RdmaQueue>> OpenRdmaQueue(const Route& peer) override {
    return inner_->OpenRdmaQueue(peer);
  }
  size_t Acquire(std::span<TxBuffer> buffers) override { return inner_->Acquire(buffers); }
  size_t Reclaim(bool force) override { return inner_->Reclaim(force); }
  bool FinishSending() override { return inner_->FinishSending(); }
  void ReportBouncesTo(BounceSink& sink) override { inner_->ReportBouncesTo(sink); }
  void ExpectPieces() override { inner_->ExpectPieces(); }
  PacketPin Pin(const RxPacket& packet) override { return inner_->Pin(packet); }
  void Wait(Instant until) override { inner_->Wait(until); }
  Instant EarliestArrival() override { return inner_->EarliestArrival(); }
  void Wake() override { inner_->Wake(); }
  void ClearWake() override { inner_->ClearWake(); }
  int Descriptor() override { return inner_->Descriptor(); }
  void AlsoWaitFor(int descriptor) override { inner_->AlsoWaitFor(descriptor); }
  NearPaths* near_paths() override { return inner_->near_paths(); }

 protected:
  Transport& inner() { return *inner_; }

 private:
  std::unique_ptr<Transport> inner_;
};

}  // namespace flit::internal
