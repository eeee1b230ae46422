#include "flit/transport/lossy.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

namespace flit::internal {
namespace {

// Draws the gaps between losses rather than a number per packet, so that a burst without a loss
// costs one subtraction.
class LossSchedule {
 public:
  LossSchedule(double probability, uint64_t seed)
      : probability_(probability), random_(seed), survivors_(DrawGap()) {}

  // Passes `count` packets if none of them is lost.
  bool PassAll(size_t count) {
    if (survivors_ < count) return false;
    survivors_ -= count;
    return true;
  }

  bool LoseNext() {
    if (PassAll(1)) return false;
    survivors_ = DrawGap();
    return true;
  }

 private:
  uint64_t DrawGap() {
    constexpr double kEndless = 0x1p62;
    if (probability_ >= 1) return 0;
    if (!(probability_ > 0)) return static_cast<uint64_t>(kEndless);
    const double uniform = static_cast<double>((random_() >> 11) + 1) * 0x1p-53;  // In (0, 1].
    return static_cast<uint64_t>(std::min(std::log(uniform) / std::log1p(-probability_), kEndless));
  }

  double probability_;
  std::mt19937_64 random_;
  uint64_t survivors_;
};

class LossyTransport final : public Transport {
 public:
  LossyTransport(std::unique_ptr<Transport> inner, double probability, uint64_t seed)
      : inner_(std::move(inner)), send_loss_(probability, seed), receive_loss_(probability, ~seed) {
    sent_.reserve(kMaxHeldBuffers);
  }

  void Send(std::span<const TxPacket> packets) override {
    if (send_loss_.PassAll(packets.size())) return inner_->Send(packets);
    sent_.assign(packets.begin(), packets.end());
    for (TxPacket& packet : sent_) {
      if (send_loss_.LoseNext()) packet = {.buffer = packet.buffer};
    }
    inner_->Send(sent_);
  }

  RxBurst Receive() override {
    RxBurst burst = inner_->Receive();
    if (receive_loss_.PassAll(burst.packets.size())) return burst;
    received_.clear();
    for (const RxPacket& packet : burst.packets) {
      if (!receive_loss_.LoseNext()) received_.push_back(packet);
    }
    burst.packets = received_;
    return burst;
  }

  const TransportProperties& properties() const override { return inner_->properties(); }
  TransportCounters counters() const override { return inner_->counters(); }
  std::string LocalAddress() const override { return inner_->LocalAddress(); }
  absl::StatusOr<std::optional<Route>> Resolve(std::string_view address) override {
    return inner_->Resolve(address);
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
  PacketPin Pin(const RxPacket& packet) override { return inner_->Pin(packet); }
  void Wait(Instant until) override { inner_->Wait(until); }
  Instant EarliestArrival() override { return inner_->EarliestArrival(); }
  void Wake() override { inner_->Wake(); }
  void ClearWake() override { inner_->ClearWake(); }
  int Descriptor() override { return inner_->Descriptor(); }
  Instant Now() override { return inner_->Now(); }
  std::array<uint64_t, 2> DrawSecret() override { return inner_->DrawSecret(); }

 private:
  std::unique_ptr<Transport> inner_;
  LossSchedule send_loss_;
  LossSchedule receive_loss_;
  std::vector<TxPacket> sent_;
  std::vector<RxPacket> received_;
};

}  // namespace

std::unique_ptr<Transport> WithLoss(std::unique_ptr<Transport> transport, double probability,
                                    uint64_t seed) {
  return std::make_unique<LossyTransport>(std::move(transport), probability, seed);
}

}  // namespace flit::internal
