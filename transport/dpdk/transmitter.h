#pragma once

#include <rte_mbuf.h>

#include <array>
#include <cstddef>
#include <span>

#include "flit/transport/dpdk/port.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// One endpoint's sending side: frames datagrams in their mbufs, and keeps those that the device
// cannot take yet.
class Transmitter {
 public:
  Transmitter(Port& port, Port::Binding& binding, TransportCounters& counters);
  Transmitter(const Transmitter&) = delete;
  Transmitter& operator=(const Transmitter&) = delete;
  ~Transmitter();

  size_t Acquire(std::span<TxBuffer> buffers);
  void Send(std::span<const TxPacket> packets);
  void SendArp(const ArpFrame& arp);

  bool backed_up() const { return queued_ != 0; }

  // Offers the queued frames to the device. Only while backed_up().
  void Flush();

 private:
  // Returns false if the packet is not to be sent.
  bool Frame(const TxPacket& packet, rte_mbuf* frame);
  void Enqueue(rte_mbuf* frame);
  void KeepUnsent(size_t sent);

  Port& port_;
  Port::Binding& binding_;
  TransportCounters& counters_;
  const size_t max_packet_;
  size_t queued_ = 0;
  Instant stalled_since_ = kNever;
  // Room for every buffer that the caller may hold, and for some ARP.
  std::array<rte_mbuf*, Transport::kMaxHeldBuffers + 32> queue_{};
};

// The largest datagram that `device` carries.
inline uint32_t MaxPacket(const Device& device) {
  return device.mtu - UdpFrame::kIpHeaderBytes - UdpFrame::kUdpHeaderBytes;
}

}  // namespace flit::internal
