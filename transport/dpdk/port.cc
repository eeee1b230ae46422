#include "flit/transport/dpdk/port.h"

#include <rte_random.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

// Linux's range, which leaves room above for a server that takes consecutive ports.
constexpr uint16_t kFirstEphemeralPort = 32768;
constexpr uint16_t kEphemeralPorts = 28232;

}  // namespace

Port::Port(Device device, const Ipv4Network& network)
    : device_(std::move(device)),
      network_(network),
      share_(size_t{device_.max_endpoints} * Device::kMbufsPerEndpoint / 4),
      send_locks_(device_.queues),
      port_cursor_(rte_rand_max(kEphemeralPorts)) {}

absl::StatusOr<Port::Binding*> Port::Bind(uint16_t udp_port) {
  const std::lock_guard lock(mutex_);
  if (bindings_.contains(NetworkOrder(udp_port))) {
    return absl::AlreadyExistsError(absl::StrCat("cannot bind ", FormatIpv4(network_.address()),
                                                 ":", udp_port, ": Address already in use"));
  }
  if (bindings_.size() >= device_.max_endpoints) {
    return absl::ResourceExhaustedError(
        absl::StrCat("DPDK port ", device_.name, " has buffers for only ", device_.max_endpoints,
                     " endpoints; register it with more queues"));
  }
  RevokeSoleUse();

  auto owned = std::make_unique<Binding>();
  Binding* const binding = owned.get();
  binding->self = {.mac = device_.mac,
                   .port = NetworkOrder(udp_port != 0 ? udp_port : PickFreePort()),
                   .ip = network_.address()};
  binding->queue = LeastUsedQueue();
  bindings_.emplace(binding->self.port, std::move(owned));
  GrantSoleUse();
  return binding;
}

void Port::Unbind(Binding* binding) {
  const std::lock_guard lock(mutex_);
  bindings_.erase(uint16_t{binding->self.port});
  GrantSoleUse();
}

void Port::LoopBack(rte_mbuf* frame) {
  const std::lock_guard lock(mutex_);
  if (Binding* const owner = OwnerOf(frame)) {
    owner->inbox.Push(frame, InboxLimit());
  } else {
    rte_pktmbuf_free(frame);
  }
}

void Port::Pause() {
  mutex_.lock();
  RevokeSoleUse();
  for (SendLock& lock : send_locks_) lock.mutex.lock();
}

void Port::Resume() {
  for (SendLock& lock : send_locks_) lock.mutex.unlock();
  GrantSoleUse();
  mutex_.unlock();
}

PacketPin Port::Pin(rte_mbuf* frame) {
  rte_mbuf_refcnt_update(frame, 1);
  pins_.fetch_add(1, std::memory_order_relaxed);
  const auto release = [](void* port, void* pinned) {
    rte_pktmbuf_free(static_cast<rte_mbuf*>(pinned));
    static_cast<Port*>(port)->pins_.fetch_sub(1, std::memory_order_relaxed);
  };
  return PacketPin(frame, Unpin{release, this});
}

Port::Burst Port::ReadSeveralQueues(std::span<rte_mbuf*> frames) {
  // Vector drivers return nothing when asked for only a few frames.
  constexpr size_t kMinRequest = 8;
  size_t count = 0;
  for (uint16_t visited = 0; visited < device_.queues; ++visited) {
    const size_t room = (frames.size() - count) / kMinRequest * kMinRequest;
    if (room == 0) return {count, false};
    // The next call goes on from here, so that a busy queue starves no other.
    const uint16_t queue = std::exchange(first_queue_, (first_queue_ + 1) % device_.queues);
    const size_t received = rte_eth_rx_burst(device_.id, queue, &frames[count], room);
    count += received;
    if (received == room) return {count, false};
  }
  return {count, true};
}

Port::Burst Port::ReceiveShared(Binding& binding, std::span<rte_mbuf*> frames) {
  bool device_drained = false;
  // Reading while behind would move frames from the device's ring to a smaller inbox. And if the
  // lock is taken, its holder is doing the same work.
  if (binding.inbox.empty() && mutex_.try_lock()) {
    const std::lock_guard lock(mutex_, std::adopt_lock);
    const Burst burst = ReadQueues(frames);
    device_drained = burst.drained;
    for (rte_mbuf* frame : frames.first(burst.count)) {
      Binding* const owner = OwnerOf(frame);
      (owner != nullptr ? *owner : binding).inbox.Push(frame, InboxLimit());
    }
  }
  const size_t count = binding.inbox.Pop(frames);
  return {count, device_drained && count < frames.size()};
}

Port::Binding* Port::OwnerOf(const rte_mbuf* frame) const {
  // Only the owner checks the rest. That keeps this short, and covers frames in several mbufs.
  const std::span<const std::byte> bytes = BytesOf(frame);
  const auto* const headers = reinterpret_cast<const UdpFrame*>(bytes.data());
  if (bytes.size() < sizeof(UdpFrame) || headers->ether_type != EthernetHeader::kIpv4)
    return nullptr;
  const auto found = bindings_.find(uint16_t{headers->destination_port});
  return found != bindings_.end() ? found->second.get() : nullptr;
}

uint16_t Port::PickFreePort() {
  // The stride leaves the ports after each one free, for a server that has a thread on each.
  constexpr uint16_t kStride = 257;
  do {
    port_cursor_ = (port_cursor_ + kStride) % kEphemeralPorts;
  } while (bindings_.contains(NetworkOrder(kFirstEphemeralPort + port_cursor_)));
  return kFirstEphemeralPort + port_cursor_;
}

uint16_t Port::LeastUsedQueue() const {
  std::vector<int> users(device_.queues);
  for (const auto& [port, binding] : bindings_) ++users[binding->queue];
  return std::ranges::min_element(users) - users.begin();
}

void Port::GrantSoleUse() {
  if (bindings_.size() == 1) bindings_.begin()->second->sole_use.Grant();
}

void Port::RevokeSoleUse() {
  if (bindings_.size() == 1) bindings_.begin()->second->sole_use.Revoke();
}

}  // namespace flit::internal
