// Takes datagrams from a UD queue pair, and keeps its receive queue full.
#pragma once

#include <array>
#include <functional>

#include "flit/transport/transport.h"
#include "flit/transport/verbs/datagrams/queue_pair.h"
#include "flit/transport/verbs/datagrams/receive_buffers.h"

namespace flit::internal::verbs {

class Receiver {
 public:
  static constexpr uint32_t kBurst = 32;
  static constexpr uint32_t kRepostBatch = 32;
  // The receive queue never has room for fewer packets than this.
  static constexpr uint32_t kLeastPosted = QueuePair::kReceiveDepth - kBurst - kRepostBatch;

  // Says whether to take a packet from another host. With no filter, all are taken.
  using Filter = std::function<bool(const QueueAddress&)>;

  Receiver(const Device& device, QueuePair& pair, ReceiveBuffers& buffers, Filter filter,
           TransportCounters& counters);

  // As in Transport.
  RxBurst Receive();
  PacketPin Pin(const RxPacket& packet) {
    return buffers_.Pin(static_cast<ReceiveBuffers::Buffer*>(packet.handle));
  }

  // Whether Receive() has something to report. The latest burst stays valid.
  bool HasCompletions();

  bool failed() const { return failed_; }
  // Fills the receive queue, which is empty. The latest burst stays valid.
  void OnRestart();

 private:
  using Buffer = ReceiveBuffers::Buffer;

  void EndBurst();
  void Repost();
  bool Read(const ibv_wc& completion, RxPacket& packet) const;

  QueuePair& pair_;
  ReceiveBuffers& buffers_;
  TransportCounters& counters_;
  const Filter filter_;
  const Gid own_gid_;
  const bool has_lids_;
  const uint32_t mtu_;
  const uint32_t buffer_bytes_;
  bool failed_ = false;
  uint32_t posted_ = 0;  // Counts the buffers of `completions_` too.
  uint32_t peeked_ = 0;
  uint32_t delivered_ = 0;
  std::array<ibv_wc, kBurst> completions_;
  std::array<RxPacket, kBurst> packets_;
};

// The largest payload that can arrive, which may be more than this end sends. A buffer that is too
// short would put the queue pair into its error state.
inline uint32_t LargestArrival(const Device& device) { return device.choice().port.active_mtu; }

}  // namespace flit::internal::verbs
