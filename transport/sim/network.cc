#include "flit/transport/sim/network.h"

#include <algorithm>
#include <utility>

#include "flit/transport/address.h"
#include "flit/transport/sim/socket.h"
#include "flit/transport/sim/world.h"

namespace flit::sim {
namespace {

using internal::SimWorld;

constexpr Duration kLongestDelay = std::chrono::hours(24);

class VirtualEnvironment final : public internal::Environment {
 public:
  explicit VirtualEnvironment(std::shared_ptr<SimWorld> world) : world_(std::move(world)) {}

  Instant Now() override { return world_->now(); }
  Duration TimeOfDayOffset() override { return {}; }
  std::array<uint64_t, 2> DrawSecret() override { return {world_->Draw(), world_->Draw()}; }

 private:
  const std::shared_ptr<SimWorld> world_;
};

class HostFactory final : public internal::TransportFactory {
 public:
  HostFactory(std::shared_ptr<SimWorld> world, uint32_t host)
      : world_(std::move(world)), host_(host) {}

  absl::StatusOr<std::unique_ptr<internal::Transport>> Open(std::string_view address) override {
    return internal::SimSocket::Open(world_, host_, address);
  }
  std::unique_ptr<internal::Environment> NewEnvironment() override {
    return std::make_unique<VirtualEnvironment>(world_);
  }

 private:
  std::shared_ptr<SimWorld> world_;
  uint32_t host_;
};

bool IsDelay(Duration delay) { return delay >= Duration::zero() && delay <= kLongestDelay; }

absl::Status CheckLink(const Link& link) {
  if (!(link.bits_per_s >= 1)) return absl::InvalidArgumentError("bits_per_s must be at least 1");
  if (!IsDelay(link.delay)) return absl::InvalidArgumentError("delay must be from zero to a day");
  return absl::OkStatus();
}

Instant Within(const SimWorld& world, Duration duration) {
  return duration >= kNever - world.now() ? kNever : world.now() + duration;
}

}  // namespace

std::shared_ptr<internal::TransportFactory> Host::transport() const {
  return std::make_shared<HostFactory>(world_, index_);
}

const std::string& Host::name() const { return world_->host(index_).name; }

void Host::Pause(SaturatingDuration duration) const {
  world_->host(index_).paused_until = Within(*world_, duration);
}

void Host::Crash() const { world_->CrashHost(index_); }

uint64_t Host::bytes_received() const { return world_->host(index_).bytes_received; }

uint64_t Host::bytes_delivered() const { return world_->host(index_).bytes_delivered; }

absl::StatusOr<Network> Network::Create(const NetworkOptions& options) {
  if (absl::Status status = CheckLink(options.trunk); !status.ok()) return status;
  return Network(std::make_shared<SimWorld>(options));
}

absl::StatusOr<Host> Network::AddHost(std::string name, const HostOptions& options) {
  if (absl::Status status = CheckLink(options.link); !status.ok()) return status;
  if (options.mtu < 512 || options.mtu > 65'507) {
    return absl::InvalidArgumentError("mtu must be from 512 to 65,507");
  }
  if (options.rack > 65'535) return absl::InvalidArgumentError("rack must be at most 65,535");
  if (options.transmit_queue == 0 || options.receive_queue == 0) {
    return absl::InvalidArgumentError("transmit_queue and receive_queue must be positive");
  }
  if (auto address = internal::ParseHostPort(internal::FormatHostPort({name, 1})); !address.ok()) {
    return address.status();
  }
  const absl::StatusOr<uint32_t> index = world_->AddHost(std::move(name), options);
  if (!index.ok()) return index.status();
  return Host(world_, *index);
}

absl::Status Network::Attach(std::string_view address, std::function<Instant()> poll) {
  const absl::StatusOr<internal::SimAddress> local =
      world_->Resolve(internal::SplitAddresses(address)[0]);
  SimWorld::Socket* socket = local.ok() ? world_->SocketAt(*local) : nullptr;
  if (socket == nullptr) {
    return absl::InvalidArgumentError(std::string(address) + " is not on this simulated network");
  }
  socket->Drive(std::move(poll));
  socket->PollSoon();
  return absl::OkStatus();
}

Instant Network::Now() const { return world_->now(); }

void Network::RunFor(SaturatingDuration duration) {
  world_->Run(Within(*world_, duration), nullptr);
}

bool Network::RunUntil(const std::function<bool()>& condition, SaturatingDuration limit) {
  return world_->Run(Within(*world_, limit), condition) || condition();
}

absl::Status Network::SetFaults(const Faults& faults) {
  for (const auto& [name, probability] : {std::pair{"loss", faults.loss},
                                          {"loss_burst", faults.loss_burst},
                                          {"duplication", faults.duplication},
                                          {"reordering", faults.reordering},
                                          {"long_delay", faults.long_delay},
                                          {"rdma_failure", faults.rdma_failure}}) {
    if (!(probability >= 0 && probability <= 1)) {
      return absl::InvalidArgumentError(std::string(name) + " must be from 0 to 1");
    }
  }
  if (!IsDelay(faults.reorder_delay) || !IsDelay(faults.longest_delay) ||
      !IsDelay(faults.added_delay)) {
    return absl::InvalidArgumentError(
        "reorder_delay, longest_delay and added_delay must be from zero to a day");
  }
  world_->faults = faults;
  return absl::OkStatus();
}

void Network::Block(const Host& from, const Host& to) {
  world_->blocked.emplace(from.index_, to.index_);
}

void Network::Heal() { world_->Heal(); }

void Network::SetFilter(std::function<bool(const Datagram&)> filter) {
  world_->filter = std::move(filter);
}

absl::Status Network::Inject(const Datagram& datagram) {
  const absl::StatusOr<internal::SimAddress> from = world_->Resolve(datagram.from);
  if (!from.ok()) return from.status();
  const absl::StatusOr<internal::SimAddress> to = world_->Resolve(datagram.to);
  if (!to.ok()) return to.status();
  internal::SimPacket::Ptr packet = internal::SimPacket::Make(datagram.bytes.size());
  packet->size = datagram.bytes.size();
  packet->from = *from;
  packet->to = *to;
  std::ranges::copy(datagram.bytes, packet->data());
  world_->Deliver(std::move(packet));
  return absl::OkStatus();
}

const NetworkStats& Network::stats() const { return world_->stats; }

}  // namespace flit::sim
