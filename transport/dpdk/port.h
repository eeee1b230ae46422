// Shares a DPDK device among the endpoints that are bound to its UDP ports.
#pragma once

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"
#include "flit/transport/dpdk/device_setup.h"
#include "flit/transport/dpdk/frame_queue.h"
#include "flit/transport/dpdk/ipv4_network.h"
#include "flit/transport/dpdk/kernel/kernel_share.h"
#include "flit/transport/dpdk/neighbor_table.h"
#include "flit/transport/dpdk/sole_use.h"
#include "flit/transport/dpdk/steering.h"

namespace flit::internal {

inline std::span<const std::byte> BytesOf(const rte_mbuf* frame) {
  return {rte_pktmbuf_mtod(frame, const std::byte*), frame->data_len};
}

// It lives until the process exits. Where the driver can steer frames to a queue by their UDP port,
// an endpoint gets a queue of its own while there are any left, and reads it with no lock. The
// other queues are shared, and any frame may be on any of them. So whichever endpoint polls reads
// them all, and sorts the frames into their owners' inboxes. An endpoint that is not polled
// therefore holds up no other. An endpoint that has the port to itself skips the locks and the
// inboxes.
class Port {
 public:
  // One endpoint's place on the port. Used by one thread at a time.
  struct Binding {
    Station self;
    uint16_t member = 0;  // Its number among the endpoints on its UDP port.
    uint16_t queue = 0;   // For sending, and if it `is_steered` for receiving too.
    bool is_steered = false;
    SoleUse sole_receiver;  // Of the shared queues.
    SoleUse own_receiver;   // Of its own queue.
    SoleUse sole_sender;
    uint64_t next_shared_read = 0;  // In timer cycles.
    // Signals frames in the inbox while `listening`. It exists only if the port has interrupts.
    std::optional<WakeSignal> doorbell;
    bool listening = false;  // Guarded by the port's mutex.
    FrameQueue inbox;

    void RingDoorbell() {
      if (doorbell) doorbell->Raise();
    }
  };

  struct Burst {
    size_t count = 0;
    bool drained = false;
  };

  // `kernel` is null unless the kernel goes on using the port.
  Port(Device device, std::vector<InterruptWatch::Source> interrupts, const Ipv4Network& network,
       std::unique_ptr<KernelShare> kernel);

  const Device& device() const { return device_; }
  const Ipv4Network& network() const { return network_; }
  NeighborTable& neighbors() { return neighbors_; }
  KernelShare* kernel() const { return kernel_.get(); }
  bool IsLinkUp();

  // Port 0 picks a free one. The binding lasts until Unbind(). Endpoints that share a UDP port bind
  // it in the order of `member`. A NIC cannot tell their frames apart, so they use shared queues.
  absl::StatusOr<Binding*> Bind(uint16_t udp_port, const PortSharing& sharing, uint16_t member);
  void Unbind(Binding* binding);

  // Fills a prefix of `frames` with the binding's own, and with any that belong to no endpoint. A
  // steered queue may also yield another endpoint's, which are for HandOver().
  [[gnu::always_inline]] Burst Receive(Binding& binding, std::span<rte_mbuf*> frames) {
    if (const SoleUse::Scope scope(binding.sole_receiver);
        scope.granted() && binding.inbox.empty()) {
      return ReadSharedQueues(frames);
    }
    return binding.is_steered ? ReceiveSteered(binding, frames) : ReceiveShared(binding, frames);
  }

  // Returns how many leading frames the device took.
  size_t Transmit(Binding& binding, std::span<rte_mbuf*> frames) {
    return WithSendQueue(binding, [&] {
      return rte_eth_tx_burst(device_.id, binding.queue, frames.data(), frames.size());
    });
  }

  // Asks the driver to free the frames that it has sent. Not every driver can.
  void FreeSentFrames(Binding& binding);

  // Takes a frame for the port's own address, and gives it to the endpoint that it is for.
  void HandOver(rte_mbuf* frame);

  // For a port with interrupts. From Listen() until StopListening(), the next frame for the binding
  // signals one of its InterruptsFor(), unless Listen() returns true: one may be waiting already.
  std::vector<InterruptWatch::Source> InterruptsFor(const Binding& binding);
  // The interrupts are new after each restart, which rings every doorbell.
  uint64_t restarts() const { return restarts_; }
  bool Listen(Binding& binding);
  void StopListening(Binding& binding);

  // Waits until no endpoint is inside the driver, and keeps them all out until the same thread
  // calls Resume().
  void Pause();
  void Resume();

  // Resets the device and starts it again. Until that has succeeded, it is like a link that is
  // down. One thread at a time.
  absl::Status Restart();

  // Pinned frames are capped, so that there are always mbufs to receive into.
  bool CanPin(size_t frames) const {
    return pins_.load(std::memory_order_relaxed) + frames <= share_;
  }
  PacketPin Pin(rte_mbuf* frame);

 private:
  // The endpoints on one UDP port. A member that has left is null.
  struct Members {
    PortSharing sharing;
    std::vector<Binding*> bindings;
    SteeringRule rule;
    KernelShare::Claim claim;
  };

  struct alignas(RTE_CACHE_LINE_SIZE) SendLock {
    std::mutex mutex;
  };

  template <typename Use>
  size_t WithSendQueue(Binding& binding, Use use) {
    if (const SoleUse::Scope scope(binding.sole_sender); scope.granted()) return use();
    const std::lock_guard lock(send_locks_[binding.queue].mutex);
    return is_down_ ? 0 : use();
  }

  Burst ReadQueue(uint16_t queue, std::span<rte_mbuf*> frames) const {
    const size_t count = rte_eth_rx_burst(device_.id, queue, frames.data(), frames.size());
    return {count, count < frames.size()};
  }
  Burst ReadSharedQueues(std::span<rte_mbuf*> frames) {
    return shared_queues_ > 1 ? ReadSeveralQueues(frames) : ReadQueue(kDefaultQueue, frames);
  }
  Burst ReadSeveralQueues(std::span<rte_mbuf*> frames);
  Burst ReceiveShared(Binding& binding, std::span<rte_mbuf*> frames);
  Burst ReceiveSteered(Binding& binding, std::span<rte_mbuf*> frames);

  // These need `mutex_`.
  Binding* OwnerOf(const rte_mbuf* frame) const;
  size_t InboxLimit() const { return share_ / bindings_.size(); }
  void Deliver(rte_mbuf* frame, Binding& owner);
  void Sort(std::span<rte_mbuf*> frames, Binding& reader);
  absl::StatusOr<Members*> OpenUdpPort(uint16_t udp_port, Binding& first,
                                       const PortSharing& sharing);
  void AssignSharedQueue(Binding& binding);
  void EnableInterrupt(uint16_t queue);
  std::vector<int> UsersOfQueues() const;
  uint16_t PickFreePort();
  void GrantSoleUse();
  void RevokeSoleUse();

  const Device device_;
  const Ipv4Network network_;
  const uint16_t shared_queues_;  // Queues below this number are shared.
  // How many mbufs may be pinned, and how many may wait in inboxes: a quarter of the spare ones.
  const size_t share_;
  NeighborTable neighbors_;
  const std::unique_ptr<KernelShare> kernel_;
  std::atomic<uint64_t> restarts_ = 0;
  // While it is set, no endpoint enters the driver. It changes only while the port is paused.
  bool is_down_ = false;
  std::vector<SendLock> send_locks_;
  alignas(RTE_CACHE_LINE_SIZE) std::atomic<size_t> pins_ = 0;

  // Guards the shared receive queues, pushing to inboxes, and what follows.
  alignas(RTE_CACHE_LINE_SIZE) std::mutex mutex_;
  std::vector<std::unique_ptr<Binding>> bindings_;
  absl::flat_hash_map<uint16_t, Members> by_udp_port_;  // In network order.
  std::vector<InterruptWatch::Source> interrupts_;
  size_t listeners_ = 0;
  uint16_t first_queue_ = 0;
  uint16_t port_cursor_;
};

}  // namespace flit::internal
