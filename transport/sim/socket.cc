#include "flit/transport/sim/socket.h"

#include <algorithm>
#include <cstring>

#include "flit/transport/sim/rdma_queue.h"

namespace flit::internal {
namespace {

constexpr size_t kBurst = 32;
constexpr uint32_t kMostPins = 256;
constexpr uint32_t kFirstEphemeralPort = 32'768;
// The virtual time that a poll takes. Without it, a busy endpoint would stop the clock.
constexpr Duration kPollTime = std::chrono::nanoseconds(50);

SimAddress ToAddress(const Route& route) {
  return std::bit_cast<std::array<SimAddress, 4>>(route.bytes)[0];
}

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> SimSocket::Open(std::shared_ptr<SimWorld> world,
                                                           uint32_t host,
                                                           std::string_view address) {
  absl::StatusOr<SimAddress> local = address.empty() ? SimAddress{host} : world->Resolve(address);
  if (!local.ok()) return local.status();
  SimHost& machine = world->host(host);
  if (local->host != host) {
    return absl::InvalidArgumentError(std::string(address) + " is not on host " + machine.name);
  }
  for (uint32_t tries = 0; local->port == 0 && tries < kFirstEphemeralPort; ++tries) {
    const uint32_t port = kFirstEphemeralPort + machine.next_port++ % kFirstEphemeralPort;
    if (!machine.sockets.contains(port)) local->port = port;
  }
  if (local->port == 0 || machine.sockets.contains(local->port)) {
    return absl::AlreadyExistsError(world->Describe(*local) + " is already in use");
  }
  return std::make_unique<SimSocket>(std::move(world), *local);
}

SimSocket::SimSocket(std::shared_ptr<SimWorld> world, SimAddress address)
    : world_(std::move(world)), address_(address), id_(world_->AddSocket(this)) {
  host().sockets[address.port] = id_;
  const uint32_t mtu = host().options.mtu;
  properties_ = {.max_packet = mtu,
                 .gather_threshold = 256,
                 .session_credit = 32 * mtu,
                 .receive_budget = std::max(256U << 10, 32 * mtu),
                 .min_loss_timeout = std::chrono::microseconds(50),
                 .virtual_time = true,
                 .rdma = host().options.rdma};
}

SimSocket::~SimSocket() {
  for (Transmission& transmission : transmitting_) ReadTail(transmission);
  if (!crashed_) host().sockets.erase(address_.port);
  std::erase(first_->followers_, this);
  world_->RemoveSocket(id_);
}

absl::StatusOr<std::optional<Route>> SimSocket::Resolve(std::string_view address) {
  if (address.ends_with(":0")) {
    return absl::InvalidArgumentError(std::string(address) + ": cannot send to port 0");
  }
  const absl::StatusOr<SimAddress> remote = world_->Resolve(address);
  if (!remote.ok()) return remote.status();
  return std::optional(PackRoute(*remote));
}

std::string SimSocket::Describe(const Route& route) const {
  return world_->Describe(ToAddress(route));
}

absl::StatusOr<std::unique_ptr<Registration>> SimSocket::Register(std::span<std::byte> memory) {
  return properties_.rdma ? std::make_unique<SimRegistration>(memory) : nullptr;
}

absl::StatusOr<std::unique_ptr<RdmaQueue>> SimSocket::OpenRdmaQueue(const Route& peer) {
  return std::make_unique<SimRdmaQueue>(*world_, *this, address_.host, ToAddress(peer).host);
}

void SimSocket::Follow(Transport& first) {
  auto* socket = dynamic_cast<SimSocket*>(&first);
  if (socket == nullptr || socket->world_ != world_) return;
  first_ = socket;
  first_->followers_.push_back(this);
}

bool SimSocket::HasPackets() const {
  return !waiting_.empty() || std::ranges::any_of(followers_, &SimSocket::HasPackets);
}

size_t SimSocket::Acquire(std::span<TxBuffer> buffers) {
  if (transmitting_.size() >= host().options.transmit_queue) return 0;
  for (TxBuffer& buffer : buffers) {
    if (free_buffers_.empty()) {
      buffers_.push_back(std::make_unique_for_overwrite<std::byte[]>(properties_.max_packet));
      free_buffers_.push_back(buffers_.back().get());
    }
    buffer = {free_buffers_.back()};
    free_buffers_.pop_back();
  }
  return buffers.size();
}

void SimSocket::Send(std::span<const TxPacket> packets) {
  for (const TxPacket& sent : packets) {
    ++sent_;
    free_buffers_.push_back(sent.buffer.data);
    if (sent.size == 0 || crashed_) continue;
    const size_t size = sent.size + sent.tail.size();
    if (size > properties_.max_packet) {
      ++counters_.send_drops;
      continue;
    }
    SimPacket::Ptr packet = SimPacket::Make(size);
    packet->size = size;
    packet->from = address_;
    packet->ecn_capable = (sent.options & TxPacket::kEcnCapable) != 0;
    packet->to = ToAddress(sent.to);
    std::memcpy(packet->data(), sent.buffer.data, sent.size);
    // This early copy only lets ReadTail tell whether the tail has changed.
    std::copy_n(sent.tail.data(), sent.tail.size(), packet->data() + sent.size);
    transmitting_.push_back({packet.get(), sent.tail, sent_});
    const Instant leaves = host().uplink.Transmit(world_->now(), packet->wire_size());
    world_->Schedule(leaves, SimWorld::Step::kLeaveNic, id_, std::move(packet));
  }
}

void SimSocket::ReadTail(Transmission& transmission) {
  const std::span<const std::byte> tail = std::exchange(transmission.tail, {});
  const std::span<std::byte> copy = transmission.packet->bytes().last(tail.size());
  if (tail.empty() || std::memcmp(tail.data(), copy.data(), tail.size()) == 0) return;
  ++world_->stats.payloads_changed_early;
  std::ranges::copy(tail, copy.begin());
}

void SimSocket::OnTransmitted() {
  ReadTail(transmitting_.front());
  transmitting_.pop_front();
}

size_t SimSocket::Reclaim(bool /*force*/) {
  return transmitting_.empty() ? 0 : sent_ - transmitting_.front().number + 1;
}

bool SimSocket::Accept(SimPacket::Ptr packet) {
  if (waiting_.size() >= host().options.receive_queue) return false;
  packet->arrived_at = world_->now();
  waiting_.push_back(std::move(packet));
  first_->PollSoon();
  return true;
}

RxBurst SimSocket::Receive() {
  lent_.clear();
  burst_.clear();
  for (; !waiting_.empty() && burst_.size() < kBurst; waiting_.pop_front()) {
    SimPacket& packet = *lent_.emplace_back(std::move(waiting_.front()));
    if (!packet.is_bounce) {
      burst_.push_back({packet.bytes(), &packet, PackRoute(packet.from), packet.marked});
    } else if (bounce_sink_ != nullptr) {
      bounce_sink_->OnBounce({packet.bytes(), /*port_is_closed=*/true});
    }
  }
  return {burst_, waiting_.empty(), *pins_ < kMostPins};
}

PacketPin SimSocket::Pin(const RxPacket& packet) {
  auto* pinned = static_cast<SimPacket*>(packet.handle);
  if (pinned->pins == nullptr) pinned->pins = pins_;
  ++pinned->references;
  ++*pins_;
  return PacketPin(pinned, Unpin{[](void* /*context*/, void* handle) {
                     const SimPacket::Ptr unpinned(static_cast<SimPacket*>(handle));
                     --*unpinned->pins;
                   }});
}

void SimSocket::Wait(Instant until) {
  in_wait_ = true;
  world_->Run(until, [this] { return HasPackets() || woken_; });
  if (host().paused_until > world_->now()) world_->Run(host().paused_until, nullptr);
  in_wait_ = false;
}

void SimSocket::Wake() {
  woken_ = true;
  world_->Wake(id_);
}

void SimSocket::PollSoon() {
  if (!poll_ || std::exchange(polling_soon_, true)) return;
  world_->Schedule(world_->now() + kPollTime, SimWorld::Step::kPollSoon, id_);
}

// An earlier timer is left in place: it polls once too often, and then asks again.
void SimSocket::PollAt(Instant when) {
  if (when >= timer_at_) return;
  timer_at_ = when;
  world_->Schedule(when, SimWorld::Step::kPollTimer, id_);
}

void SimSocket::OnPollDue(SimWorld::Step step) {
  if (step == SimWorld::Step::kPollSoon) {
    polling_soon_ = false;
  } else if (timer_at_ == world_->now()) {
    timer_at_ = kNever;
  } else {
    return;
  }
  if (crashed_ || in_wait_) return;
  if (host().paused_until > world_->now()) return PollAt(host().paused_until);
  const Instant next = poll_();
  if (next <= world_->now() || HasPackets()) {
    PollSoon();
  } else {
    PollAt(next);
  }
}

void SimSocket::Crash() {
  crashed_ = true;
  waiting_.clear();
  for (Transmission& transmission : transmitting_) transmission.packet->lost_in_crash = true;
}

}  // namespace flit::internal
