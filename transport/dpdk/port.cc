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

Port::Port(Device device, std::vector<InterruptWatch::Source> interrupts,
           const Ipv4Network& network, std::unique_ptr<KernelShare> kernel)
    : device_(std::move(device)),
      network_(network),
      // A bifurcated port gets no frame but by a rule, so it spreads none.
      shared_queues_(device_.steers || device_.driver->is_bifurcated ? 1 : device_.queues),
      share_(size_t{device_.max_endpoints} * Device::kMbufsPerEndpoint / 4),
      kernel_(std::move(kernel)),
      send_locks_(device_.queues),
      interrupts_(std::move(interrupts)),
      port_cursor_(rte_rand_max(kEphemeralPorts)) {
  if (kernel_ != nullptr)
    kernel_->ServeArp({.mac = device_.mac, .ip = network_.address()}, neighbors_);
}

bool Port::IsLinkUp() {
  const std::lock_guard lock(mutex_);
  return !is_down_ && LinkIsUp(device_);
}

absl::StatusOr<Port::Binding*> Port::Bind(uint16_t udp_port, const PortSharing& sharing,
                                          uint16_t member) {
  const std::lock_guard lock(mutex_);
  if (bindings_.size() >= device_.max_endpoints) {
    return absl::ResourceExhaustedError(
        absl::StrCat("DPDK port ", device_.name, " has buffers for only ", device_.max_endpoints,
                     " endpoints; register it with more queues"));
  }
  auto owned = std::make_unique<Binding>();
  Binding* const binding = owned.get();
  if (device_.has_interrupts) {
    absl::StatusOr<WakeSignal> doorbell = WakeSignal::Create();
    if (!doorbell.ok()) return doorbell.status();
    binding->doorbell = *std::move(doorbell);
  }
  binding->self = {.mac = device_.mac, .port = NetworkOrder(udp_port), .ip = network_.address()};
  binding->member = member;
  AssignSharedQueue(*binding);
  absl::StatusOr<Members*> members = member != 0 ? &by_udp_port_.at(uint16_t{binding->self.port})
                                                 : OpenUdpPort(udp_port, *binding, sharing);
  // The kernel may have the port that was picked.
  for (int tries = 0; udp_port == 0 && absl::IsAlreadyExists(members.status()) && tries < 100;
       ++tries)
    members = OpenUdpPort(udp_port, *binding, sharing);
  if (!members.ok()) return members.status();
  for (const auto& other : bindings_) {
    other->sole_receiver.Revoke();
    if (other->queue == binding->queue) other->sole_sender.Revoke();
  }
  (*members)->bindings[member] = binding;
  bindings_.push_back(std::move(owned));
  GrantSoleUse();
  return binding;
}

absl::StatusOr<Port::Members*> Port::OpenUdpPort(uint16_t udp_port, Binding& first,
                                                 const PortSharing& sharing) {
  if (udp_port == 0) udp_port = PickFreePort();
  first.self.port = NetworkOrder(udp_port);
  const std::string action =
      absl::StrCat("cannot bind ", FormatIpv4(network_.address()), ":", udp_port);
  if (by_udp_port_.contains(uint16_t{first.self.port})) return SystemError(EADDRINUSE, action);
  Members members = {.sharing = sharing, .bindings = std::vector<Binding*>(sharing.members)};
  if (const int error = kernel_ != nullptr ? kernel_->ClaimPort(first.self, members.claim) : 0;
      error != 0)
    return SystemError(error, action);

  const std::vector<int> users = UsersOfQueues();
  const auto unused = std::find(users.begin() + shared_queues_, users.end(), 0);
  if (device_.steers && sharing.members == 1 && unused != users.end() && !is_down_)
    members.rule = Steer(device_.id, first.self, unused - users.begin());
  first.is_steered = members.rule != nullptr;
  if (first.is_steered) {
    first.queue = unused - users.begin();
  } else if (device_.driver->is_bifurcated) {
    if (!is_down_) members.rule = Steer(device_.id, first.self, kDefaultQueue);
    if (!members.rule)
      return absl::UnavailableError(action + ": " + device_.name + " refuses a flow rule for it");
  }
  return &(by_udp_port_[first.self.port] = std::move(members));
}

void Port::Unbind(Binding* binding) {
  StopListening(*binding);
  const std::lock_guard lock(mutex_);
  const auto found = by_udp_port_.find(uint16_t{binding->self.port});
  if (binding->is_steered && !is_down_) {
    found->second.rule.reset();
    // Empty the queue, so that its next owner does not start with a full ring.
    Scratch frames;
    for (size_t left = 2 * device_.receive_ring / frames.size(); left > 0; --left) {
      const Burst burst = ReadQueue(binding->queue, frames);
      Sort(std::span(frames).first(burst.count), *binding);
      if (burst.drained) break;
    }
  }
  std::vector<Binding*>& members = found->second.bindings;
  members[binding->member] = nullptr;
  if (std::ranges::count(members, nullptr) == std::ssize(members)) by_udp_port_.erase(found);
  std::erase_if(bindings_, [binding](const auto& other) { return other.get() == binding; });
  GrantSoleUse();
}

void Port::FreeSentFrames(Binding& binding) {
  const Lending lending = device_.driver->lending;
  if (lending == Lending::kCleanup) {
    WithSendQueue(binding, [&] { return rte_eth_tx_done_cleanup(device_.id, binding.queue, 0); });
  } else if (lending == Lending::kStatusQuery) {
    WithSendQueue(binding,
                  [&] { return rte_eth_tx_descriptor_status(device_.id, binding.queue, 0); });
  }
}

void Port::HandOver(rte_mbuf* frame) {
  const std::lock_guard lock(mutex_);
  if (Binding* const owner = OwnerOf(frame)) {
    Deliver(frame, *owner);
  } else {
    rte_pktmbuf_free(frame);
  }
}

std::vector<InterruptWatch::Source> Port::InterruptsFor(const Binding& binding) {
  const std::lock_guard lock(mutex_);
  std::vector<InterruptWatch::Source> sources;
  for (uint16_t queue = 0; queue < device_.queues && !is_down_; ++queue) {
    if (queue < shared_queues_ || queue == binding.queue) sources.push_back(interrupts_[queue]);
  }
  if (binding.doorbell) sources.push_back({.fd = binding.doorbell->fd(), .edges = true});
  return sources;
}

bool Port::Listen(Binding& binding) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(binding.listening, true)) ++listeners_;
  if (is_down_) return !binding.inbox.empty();
  // Interrupts are enabled every time, since a NIC turns one off as it fires.
  for (uint16_t queue = 0; queue < shared_queues_; ++queue) EnableInterrupt(queue);
  if (binding.is_steered) EnableInterrupt(binding.queue);

  // Frames that arrived before now raised no interrupt, so look for them.
  if (!binding.inbox.empty()) return true;
  Scratch frames;
  const auto sort = [&](const Burst& burst) {
    Sort(std::span(frames).first(burst.count), binding);
    return burst.drained;
  };
  const bool drained = sort(ReadSharedQueues(frames)) &&
                       (!binding.is_steered || sort(ReadQueue(binding.queue, frames)));
  return !drained || !binding.inbox.empty();
}

void Port::EnableInterrupt(uint16_t queue) {
  // Such a queue fires again only once its latest event has been taken.
  if (device_.driver->waking == Waking::kEvents) rte_eth_dev_rx_intr_disable(device_.id, queue);
  rte_eth_dev_rx_intr_enable(device_.id, queue);
}

void Port::StopListening(Binding& binding) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(binding.listening, false)) return;
  --listeners_;
  if (is_down_) return;
  if (binding.is_steered) rte_eth_dev_rx_intr_disable(device_.id, binding.queue);
  if (listeners_ != 0) return;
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

absl::Status Port::Restart() {
  std::vector<SteeringRule> rules;
  Pause();
  is_down_ = true;
  for (auto& [udp_port, members] : by_udp_port_) rules.push_back(std::move(members.rule));
  Resume();
  rules.clear();
  std::vector<InterruptWatch::Source> interrupts;
  if (absl::Status status = RestartDevice(device_, interrupts); !status.ok()) return status;

  Pause();
  is_down_ = false;
  interrupts_ = std::move(interrupts);
  ++restarts_;
  for (const auto& binding : bindings_) {
    // If the device refuses a rule now, those frames come by the shared queue.
    SteeringRule& rule = by_udp_port_.at(uint16_t{binding->self.port}).rule;
    if (!rule && (binding->is_steered || device_.driver->is_bifurcated))
      rule = Steer(device_.id, binding->self, binding->queue);
    binding->RingDoorbell();
  }
  Resume();
  return absl::OkStatus();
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
    const Burst burst = is_down_ ? Burst{0, true} : ReadSharedQueues(frames);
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
  if (const SoleUse::Scope scope(binding.own_receiver); scope.granted())
    return ReadQueue(binding.queue, frames);
  const std::lock_guard lock(mutex_);
  return is_down_ ? Burst{0, true} : ReadQueue(binding.queue, frames);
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
  const PortSharing& sharing = found->second.sharing;
  return found->second
      .bindings[sharing.members == 1 ? 0 : sharing.MemberFor(bytes.subspan(sizeof(UdpFrame)))];
}

uint16_t Port::PickFreePort() {
  // The stride leaves the ports after each one free, for a server that has a thread on each.
  constexpr uint16_t kStride = 257;
  do {
    port_cursor_ = (port_cursor_ + kStride) % kEphemeralPorts;
  } while (by_udp_port_.contains(NetworkOrder(kFirstEphemeralPort + port_cursor_)));
  return kFirstEphemeralPort + port_cursor_;
}

void Port::AssignSharedQueue(Binding& binding) {
  const std::vector<int> users = UsersOfQueues();
  binding.queue = std::min_element(users.begin(), users.begin() + shared_queues_) - users.begin();
}

std::vector<int> Port::UsersOfQueues() const {
  std::vector<int> users(device_.queues);
  for (const auto& binding : bindings_) ++users[binding->queue];
  return users;
}

void Port::GrantSoleUse() {
  if (is_down_) return;
  const std::vector<int> users = UsersOfQueues();
  for (const auto& binding : bindings_) {
    if (users[binding->queue] == 1) binding->sole_sender.Grant();
    if (binding->is_steered) binding->own_receiver.Grant();
    if (bindings_.size() == 1 && !binding->is_steered) binding->sole_receiver.Grant();
  }
}

void Port::RevokeSoleUse() {
  for (const auto& binding : bindings_) {
    binding->sole_receiver.Revoke();
    binding->own_receiver.Revoke();
    binding->sole_sender.Revoke();
  }
}

}  // namespace flit::internal
