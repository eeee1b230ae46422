// Sends datagrams on a UD queue pair. It reserves an entry of the send queue for each buffer that
// it hands out, so that Send() never finds the queue full.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "flit/transport/transport.h"
#include "flit/transport/verbs/adapter/adapter.h"
#include "flit/transport/verbs/datagrams/local_handles.h"
#include "flit/transport/verbs/datagrams/queue_pair.h"
#include "flit/transport/verbs/datagrams/send_ledger.h"
#include "flit/transport/verbs/device/registered_memory.h"

namespace flit::internal::verbs {

class Sender {
 public:
  // One entry is kept for Drain().
  static constexpr uint32_t kBuffers = QueuePair::kSendDepth - 1;

  // `memory` has kBuffers buffers of the device's MTU. `handle_ready` is raised when a packet that
  // waited for its address handle can go.
  Sender(Adapter& adapter, QueuePair& pair, BufferArray& memory,
         std::shared_ptr<WakeSignal> handle_ready, TransportCounters& counters);

  // As in Transport.
  size_t Acquire(std::span<TxBuffer> buffers);
  void Send(std::span<const TxPacket> packets);
  size_t Reclaim(bool force);

  bool has_parked_packets() const { return !parked_.empty(); }
  void SendParked();

  // Reads the completions, and with them any error.
  void Reap();

  // Waits up to half a second for the device to send all that was posted. Call it last.
  void Drain();

  // After a failure, packets are dropped until OnRestart() says that the send queue is empty.
  bool failed() const { return failed_; }
  void Fail() { failed_ = true; }
  void OnRestart();

  uint32_t outstanding() const { return ledger_.outstanding(); }

 private:
  using Ledger = SendLedger<QueuePair::kSendDepth>;
  static constexpr uint32_t kBurst = 64;
  static constexpr uint32_t kMostParked = 64;
  // Otherwise the queue could be full while no completion is on its way.
  static_assert(Transport::kMaxHeldBuffers + kMostParked + Ledger::kSignalInterval < kBuffers);

  struct Request {
    ibv_send_wr work;
    std::array<ibv_sge, 2> pieces;
  };

  void Take(const TxPacket& packet);
  void Park(const TxPacket& packet);
  bool IsParked(const Host& host) const;
  void Stage(const TxPacket& packet, const AddressHandle& handle);
  void RingDoorbell();
  void AwaitMarker(ibv_ah* self);
  void CopyTail(TxPacket& packet);
  void GiveBack(std::byte* buffer);
  void Drop(const TxPacket& packet);
  void CompleteThrough(uint64_t send);
  uint32_t room() const { return kBuffers - held_ - ledger_.outstanding(); }

  const Device& device_;
  QueuePair& pair_;
  TransportCounters& counters_;
  const uint32_t mtu_;
  const uint32_t memory_key_;
  LocalHandles handles_;
  bool failed_ = false;
  uint32_t held_ = 0;     // Buffers held by the caller or by parked packets.
  uint64_t packets_ = 0;  // How many have been passed to Send().
  uint32_t staged_ = 0;
  std::vector<std::byte*> spare_;  // The most recently used is last.
  std::vector<TxPacket> parked_;   // Packets that wait for their address handles.
  Ledger ledger_;
  std::array<Request, kBurst> requests_ = {};
};

}  // namespace flit::internal::verbs
