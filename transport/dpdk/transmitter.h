// One endpoint's sending side: frames datagrams in their mbufs, and keeps those that the device
// cannot take yet.
#pragma once

#include <rte_mbuf.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "flit/transport/dpdk/port.h"
#include "flit/transport/dpdk/tail_loans.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class Transmitter {
 public:
  Transmitter(Port& port, Port::Binding& binding, TransportCounters& counters);
  Transmitter(const Transmitter&) = delete;
  Transmitter& operator=(const Transmitter&) = delete;

  // Drops the backlog, and waits for the device to finish with the tails. Returns false if it
  // has not. Call it last; a second call does not wait again.
  bool Close();

  // Frees frames that were received. It keeps some to send in, which is quicker than a trip through
  // their pool.
  void Recycle(std::span<rte_mbuf*> received);

  size_t Acquire(std::span<TxBuffer> buffers);
  void Send(std::span<const TxPacket> packets);
  void SendArp(const ArpFrame& arp);
  size_t Reclaim(bool force);

  bool backed_up() const { return queued_ != 0; }

  // Offers the queued frames to the device. Only while backed_up().
  void Flush();

 private:
  void SendAnyKind(const TxPacket& packet);
  // Lends the tail to the device, and returns it; or else copies it into the frame.
  std::span<const std::byte> AttachTail(const TxPacket& packet, rte_mbuf* frame, bool is_local);
  void AddChecksum(UdpFrame& headers, rte_mbuf* frame, std::span<const std::byte> lent);
  void SendFillersIfDue(uint64_t oldest_loan);
  void Enqueue(rte_mbuf* frame);
  void KeepUnsent(size_t sent);

  Port& port_;
  Port::Binding& binding_;
  TransportCounters& counters_;
  const size_t max_packet_;
  const UdpHeaderWriter header_writer_;
  size_t queued_ = 0;
  size_t recycled_count_ = 0;
  std::array<rte_mbuf*, 32> recycled_{};
  Instant stalled_since_ = kNever;
  std::optional<bool> link_up_;  // The link's state, if checked during this stall.
  bool closed_ = false;
  uint64_t packets_ = 0;  // How many have been passed to Send().
  std::optional<TailLoans> loans_;
  uint64_t awaited_loan_ = UINT64_MAX;
  Instant awaited_since_;
  Instant next_fillers_;
  size_t fillers_ = 0;
  // Room for every buffer that the caller may hold, and for some ARP.
  std::array<rte_mbuf*, Transport::kMaxHeldBuffers + 32> queue_{};
};

// Below this, a second mbuf and descriptor cost more than the copy.
inline constexpr uint32_t kGatherThreshold = 1024;

// The largest datagram that `device` carries.
inline uint32_t MaxPacket(const Device& device) {
  return device.mtu - UdpFrame::kIpHeaderBytes - UdpFrame::kUdpHeaderBytes;
}

}  // namespace flit::internal
