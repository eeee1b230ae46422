#include "flit/transport/lossy.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "flit/transport/forwarding.h"

namespace flit::internal {
namespace {

// Draws the gaps between losses rather than a number per packet, so that a burst without a loss
// costs one subtraction.
class LossSchedule {
 public:
  LossSchedule(double probability, uint64_t seed)
      : probability_(probability), random_(seed), survivors_(DrawGap()) {}

  void SetProbability(double probability) {
    if (std::exchange(probability_, probability) != probability) survivors_ = DrawGap();
  }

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

class LossySender : public ForwardingTransport {
 public:
  LossySender(std::unique_ptr<Transport> inner, const double& probability, uint64_t seed)
      : ForwardingTransport(std::move(inner)), probability_(probability), loss_(probability, seed) {
    sent_.reserve(kMaxHeldBuffers);
  }

  void Send(std::span<const TxPacket> packets) override {
    loss_.SetProbability(probability_);
    if (loss_.PassAll(packets.size())) return inner().Send(packets);
    sent_.assign(packets.begin(), packets.end());
    for (TxPacket& packet : sent_) {
      if (loss_.LoseNext()) packet = {.buffer = packet.buffer};
    }
    inner().Send(sent_);
  }

 private:
  const double& probability_;
  LossSchedule loss_;
  std::vector<TxPacket> sent_;
};

struct FixedProbability {
  const double fixed;
};

class LossyTransport final : private FixedProbability, public LossySender {
 public:
  LossyTransport(std::unique_ptr<Transport> inner, double probability, uint64_t seed)
      : FixedProbability{probability},
        LossySender(std::move(inner), fixed, seed),
        receive_loss_(probability, ~seed) {}

  RxBurst Receive() override {
    RxBurst burst = inner().Receive();
    if (receive_loss_.PassAll(burst.packets.size())) return burst;
    received_.clear();
    for (const RxPacket& packet : burst.packets) {
      if (!receive_loss_.LoseNext()) received_.push_back(packet);
    }
    burst.packets = received_;
    return burst;
  }

 private:
  LossSchedule receive_loss_;
  std::vector<RxPacket> received_;
};

}  // namespace

std::unique_ptr<Transport> WithLoss(std::unique_ptr<Transport> transport, double probability,
                                    uint64_t seed) {
  return std::make_unique<LossyTransport>(std::move(transport), probability, seed);
}

std::unique_ptr<Transport> WithSendLoss(std::unique_ptr<Transport> transport,
                                        const double& probability, uint64_t seed) {
  return std::make_unique<LossySender>(std::move(transport), probability, seed);
}

}  // namespace flit::internal
