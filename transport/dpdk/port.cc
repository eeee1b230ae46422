#include "flit/transport/dpdk/port.h"

#include <rte_cycles.h>
#include <rte_random.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

// Linux's range, which leaves room above for a server that takes consecutive ports.
constexpr uint16_t kFirstEphemeralPort = 32768;
constexpr uint16_t kEphemeralPorts = 28232;

// A steered endpoint looks this often at the shared queue, where ARP arrives.
constexpr uint64_t kSharedReadsPerSecond = 20'000;

using Scratch = std::array<rte_mbuf*, 32>;

}  // namespace

Port::Port(Device device, const Ipv4Network& network)
    : device_(std::move(device)),
      network_(network),
      shared_queues_(device_.steers ? 1 : device_.queues),
      share_(size_t{device_.max_endpoints} * Device::kMbufsPerEndpoint / 4),
      send_locks_(device_.queues),
      port_cursor_(rte_rand_max(kEphemeralPorts)) {}

absl::StatusOr<Port::Binding*> Port::Bind(uint16_t udp_port, const PortSharing& sharing,
                                          uint16_t member) {
  const std::lock_guard lock(mutex_);
  if (member == 0 && by_udp_port_.contains(NetworkOrder(udp_port))) {
    return absl::AlreadyExistsError(absl::StrCat("cannot bind ", FormatIpv4(network_.address()),
                                                 ":", udp_port, ": Address already in use"));
  }
  if (bindings_.size() >= device_.max_endpoints) {
    return absl::ResourceExhaustedError(
        absl::StrCat("DPDK port ", device_.name, " has buffers for only ", device_.max_endpoints,
                     " endpoints; register it with more queues"));
  }
  auto owned = std::make_unique<Binding>();
  Binding* const binding = owned.get();
  if (!device_.interrupts.empty()) {
    absl::StatusOr<WakeSignal> doorbell = WakeSignal::Create();
    if (!doorbell.ok()) return doorbell.status();
    binding->doorbell = *std::move(doorbell);
  }
  binding->self = {.mac = device_.mac,
                   .port = NetworkOrder(udp_port != 0 ? udp_port : PickFreePort()),
                   .ip = network_.address()};
  binding->member = member;
  AssignQueue(*binding, /*may_steer=*/sharing.members == 1);
  for (const auto& other : bindings_) {
    other->sole_receiver.Revoke();
    if (other->queue == binding->queue) other->sole_sender.Revoke();
  }
  Members& members = by_udp_port_[binding->self.port];
  members.sharing = sharing;
  members.bindings.resize(sharing.members);
  members.bindings[member] = binding;
  bindings_.push_back(std::move(owned));
  GrantSoleUse();
  return binding;
}

void Port::Unbind(Binding* binding) {
  StopListening(*binding);
  const std::lock_guard lock(mutex_);
  if (binding->rule) {
    binding->rule.reset();
    // Empty the queue, so that its next owner does not start with a full ring.
    Scratch frames;
    for (size_t left = 2 * device_.receive_ring / frames.size(); left > 0; --left) {
      const Burst burst = ReadQueue(binding->queue, frames);
      Sort(std::span(frames).first(burst.count), *binding);
      if (burst.drained) break;
    }
  }
  const auto found = by_udp_port_.find(uint16_t{binding->self.port});
  std::vector<Binding*>& members = found->second.bindings;
  members[binding->member] = nullptr;
  if (std::ranges::count(members, nullptr) == std::ssize(members)) by_udp_port_.erase(found);
  std::erase_if(bindings_, [binding](const auto& other) { return other.get() == binding; });
  GrantSoleUse();
}

void Port::FreeSentFrames(Binding& binding) {
  WithSendQueue(binding, [&] { return rte_eth_tx_done_cleanup(device_.id, binding.queue, 0); });
}

void Port::HandOver(rte_mbuf* frame) {
  const std::lock_guard lock(mutex_);
  if (Binding* const owner = OwnerOf(frame)) {
    Deliver(frame, *owner);
  } else {
    rte_pktmbuf_free(frame);
  }
}

std::vector<InterruptWatch::Source> Port::InterruptsFor(const Binding& binding) const {
  std::vector sources(device_.interrupts.begin(), device_.interrupts.begin() + shared_queues_);
  if (binding.rule) sources.push_back(device_.interrupts[binding.queue]);
  if (binding.doorbell) sources.push_back({.fd = binding.doorbell->fd(), .edges = true});
  return sources;
}

bool Port::Listen(Binding& binding) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(binding.listening, true)) ++listeners_;
  // Interrupts are enabled every time, since a NIC turns one off as it fires.
  for (uint16_t queue = 0; queue < shared_queues_; ++queue) {
    rte_eth_dev_rx_intr_enable(device_.id, queue);
  }
  if (binding.rule) rte_eth_dev_rx_intr_enable(device_.id, binding.queue);

  // Frames that arrived before now raised no interrupt, so look for them.
  if (!binding.inbox.empty()) return true;
  Scratch frames;
  const auto sort = [&](const Burst& burst) {
    Sort(std::span(frames).first(burst.count), binding);
    return burst.drained;
  };
  const bool drained =
      sort(ReadSharedQueues(frames)) && (!binding.rule || sort(ReadQueue(binding.queue, frames)));
  return !drained || !binding.inbox.empty();
}

void Port::StopListening(Binding& binding) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(binding.listening, false)) return;
  if (binding.rule) rte_eth_dev_rx_intr_disable(device_.id, binding.queue);
  if (--listeners_ != 0) return;
  for (uint16_t queue = 0; queue < shared_queues_; ++queue) {
    rte_eth_dev_rx_intr_disable(device_.id, queue);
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
  for (uint16_t visited = 0; visited < shared_queues_; ++visited) {
    const size_t room = (frames.size() - count) / kMinRequest * kMinRequest;
    if (room == 0) return {count, false};
    // The next call goes on from here, so that a busy queue starves no other.
    const uint16_t queue = std::exchange(first_queue_, (first_queue_ + 1) % shared_queues_);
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
    const Burst burst = ReadSharedQueues(frames);
    device_drained = burst.drained;
    Sort(frames.first(burst.count), binding);
  }
  const size_t count = binding.inbox.Pop(frames);
  return {count, device_drained && count < frames.size()};
}

Port::Burst Port::ReceiveSteered(Binding& binding, std::span<rte_mbuf*> frames) {
  const uint64_t now = rte_get_timer_cycles();
  const bool due = now >= binding.next_shared_read;
  if (due) binding.next_shared_read = now + rte_get_timer_hz() / kSharedReadsPerSecond;
  if (due || !binding.inbox.empty()) [[unlikely]] {
    if (const size_t count = ReceiveShared(binding, frames).count; count > 0) return {count, false};
  }
  return ReadQueue(binding.queue, frames);
}

void Port::Deliver(rte_mbuf* frame, Binding& owner) {
  owner.inbox.Push(frame, InboxLimit());
  if (owner.listening) owner.RingDoorbell();
}

void Port::Sort(std::span<rte_mbuf*> frames, Binding& reader) {
  for (rte_mbuf* frame : frames) {
    if (Binding* const owner = OwnerOf(frame); owner != nullptr && owner != &reader) {
      Deliver(frame, *owner);
    } else {
      reader.inbox.Push(frame, InboxLimit());
    }
  }
}

Port::Binding* Port::OwnerOf(const rte_mbuf* frame) const {
  // Only the owner checks the rest. That keeps this short, and covers frames in several mbufs.
  const std::span<const std::byte> bytes = BytesOf(frame);
  const auto* const headers = reinterpret_cast<const UdpFrame*>(bytes.data());
  if (bytes.size() < sizeof(UdpFrame) || headers->ether_type != EthernetHeader::kIpv4)
    return nullptr;
  uint16_t udp_port = headers->destination_port;
  if (headers->protocol != UdpFrame::kUdp) [[unlikely]] {
    const std::optional<BouncedFrame> bounced = ParseBouncedFrame(bytes, network_.address());
    if (!bounced) return nullptr;
    udp_port = bounced->port;
  }
  const auto found = by_udp_port_.find(udp_port);
  if (found == by_udp_port_.end()) return nullptr;
  const auto& [sharing, members] = found->second;
  return members[sharing.members == 1 ? 0 : sharing.MemberFor(bytes.subspan(sizeof(UdpFrame)))];
}

uint16_t Port::PickFreePort() {
  // The stride leaves the ports after each one free, for a server that has a thread on each.
  constexpr uint16_t kStride = 257;
  do {
    port_cursor_ = (port_cursor_ + kStride) % kEphemeralPorts;
  } while (by_udp_port_.contains(NetworkOrder(kFirstEphemeralPort + port_cursor_)));
  return kFirstEphemeralPort + port_cursor_;
}

void Port::AssignQueue(Binding& binding, bool may_steer) {
  const std::vector<int> users = UsersOfQueues();
  const auto own = users.begin() + shared_queues_;
  auto chosen = std::find(own, users.end(), 0);
  if (may_steer && chosen != users.end())
    binding.rule = Steer(device_.id, binding.self, chosen - users.begin());
  if (!binding.rule) chosen = std::min_element(users.begin(), own);
  binding.queue = chosen - users.begin();
}

std::vector<int> Port::UsersOfQueues() const {
  std::vector<int> users(device_.queues);
  for (const auto& binding : bindings_) ++users[binding->queue];
  return users;
}

void Port::GrantSoleUse() {
  const std::vector<int> users = UsersOfQueues();
  for (const auto& binding : bindings_) {
    if (users[binding->queue] == 1) binding->sole_sender.Grant();
    if (bindings_.size() == 1 && !binding->rule) binding->sole_receiver.Grant();
  }
}

void Port::RevokeSoleUse() {
  for (const auto& binding : bindings_) {
    binding->sole_receiver.Revoke();
    binding->sole_sender.Revoke();
  }
}

}  // namespace flit::internal
