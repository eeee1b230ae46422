#pragma once

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "flit/transport/dpdk/device.h"
#include "flit/transport/dpdk/frame_queue.h"
#include "flit/transport/dpdk/ipv4_network.h"
#include "flit/transport/dpdk/neighbor_table.h"
#include "flit/transport/dpdk/sole_use.h"

namespace flit::internal {

inline std::span<const std::byte> BytesOf(const rte_mbuf* frame) {
  return {rte_pktmbuf_mtod(frame, const std::byte*), frame->data_len};
}

// Shares a device among the endpoints bound to its UDP ports. It lives until the process exits.
//
// A driver may put any frame on any queue, so whichever endpoint polls reads every queue, and sorts
// the frames into their owners' inboxes. An endpoint that is not polled therefore holds up no
// other. An endpoint that has the port to itself skips the locks and the inboxes.
class Port {
 public:
  // One endpoint's place on the port. Used by one thread at a time.
  struct Binding {
    Station self;
    uint16_t queue = 0;  // For sending.
    SoleUse sole_use;
    FrameQueue inbox;
  };

  struct Burst {
    size_t count = 0;
    bool drained = false;
  };

  Port(Device device, const Ipv4Network& network);

  const Device& device() const { return device_; }
  const Ipv4Network& network() const { return network_; }
  NeighborTable& neighbors() { return neighbors_; }

  // Port 0 picks a free one. The binding lasts until Unbind().
  absl::StatusOr<Binding*> Bind(uint16_t udp_port);
  void Unbind(Binding* binding);

  // Fills a prefix of `frames` with the binding's own, and with any that belong to no endpoint.
  Burst Receive(Binding& binding, std::span<rte_mbuf*> frames) {
    if (const SoleUse::Scope scope(binding.sole_use); scope.granted() && binding.inbox.empty()) {
      return ReadQueues(frames);
    }
    return ReceiveShared(binding, frames);
  }

  // Returns how many leading frames the device took.
  size_t Transmit(Binding& binding, std::span<rte_mbuf*> frames) {
    const SoleUse::Scope scope(binding.sole_use);
    std::unique_lock lock(send_locks_[binding.queue].mutex, std::defer_lock);
    if (!scope.granted()) lock.lock();
    return rte_eth_tx_burst(device_.id, binding.queue, frames.data(), frames.size());
  }

  // Takes a frame for the port's own address, which no switch would send back.
  void LoopBack(rte_mbuf* frame);

  // Waits until no endpoint is inside the driver, and keeps them all out until the same thread
  // calls Resume().
  void Pause();
  void Resume();

  // Pinned frames are capped, so that there are always mbufs to receive into.
  bool CanPin(size_t frames) const {
    return pins_.load(std::memory_order_relaxed) + frames <= share_;
  }
  PacketPin Pin(rte_mbuf* frame);

 private:
  struct alignas(RTE_CACHE_LINE_SIZE) SendLock {
    std::mutex mutex;
  };

  Burst ReadQueues(std::span<rte_mbuf*> frames) {
    if (device_.queues > 1) return ReadSeveralQueues(frames);
    const size_t count = rte_eth_rx_burst(device_.id, 0, frames.data(), frames.size());
    return {count, count < frames.size()};
  }
  Burst ReadSeveralQueues(std::span<rte_mbuf*> frames);
  Burst ReceiveShared(Binding& binding, std::span<rte_mbuf*> frames);

  // These need `mutex_`.
  Binding* OwnerOf(const rte_mbuf* frame) const;
  size_t InboxLimit() const { return share_ / bindings_.size(); }
  uint16_t PickFreePort();
  uint16_t LeastUsedQueue() const;
  void GrantSoleUse();
  void RevokeSoleUse();

  const Device device_;
  const Ipv4Network network_;
  // How many mbufs may be pinned, and how many may wait in inboxes: a quarter of the spare ones.
  const size_t share_;
  NeighborTable neighbors_;
  std::vector<SendLock> send_locks_;
  alignas(RTE_CACHE_LINE_SIZE) std::atomic<size_t> pins_ = 0;

  // Guards the receive queues, pushing to inboxes, and what follows.
  alignas(RTE_CACHE_LINE_SIZE) std::mutex mutex_;
  absl::flat_hash_map<uint16_t, std::unique_ptr<Binding>> bindings_;  // By port, in network order.
  uint16_t first_queue_ = 0;
  uint16_t port_cursor_;
};

}  // namespace flit::internal
