#include "flit/transport/dpdk/transmitter.h"

#include <algorithm>
#include <cstring>

#include "flit/transport/dpdk/eal.h"

namespace flit::internal {
namespace {

// A device that takes nothing for this long is stuck. Its backlog is dropped, since that would
// otherwise keep the endpoint awake, and from calling its neighbours on the same port.
constexpr Duration kMaxStall = std::chrono::milliseconds(100);

void SetLength(rte_mbuf* frame, size_t bytes) {
  frame->data_len = bytes;
  frame->pkt_len = bytes;
}

// Not every driver pads a short frame.
void PadForEthernet(rte_mbuf* frame) {
  constexpr size_t kMinFrame = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN;
  if (frame->data_len >= kMinFrame) return;
  std::memset(rte_pktmbuf_mtod_offset(frame, char*, frame->data_len), 0,
              kMinFrame - frame->data_len);
  SetLength(frame, kMinFrame);
}

void RequestUdpChecksum(rte_mbuf* frame, UdpFrame& headers) {
  frame->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM;
  frame->l2_len = sizeof(EthernetHeader);
  frame->l3_len = UdpFrame::kIpHeaderBytes;
  headers.udp_checksum = PseudoHeaderSum(headers);
}

}  // namespace

Transmitter::Transmitter(Port& port, Port::Binding& binding, TransportCounters& counters)
    : port_(port), binding_(binding), counters_(counters), max_packet_(MaxPacket(port.device())) {}

Transmitter::~Transmitter() { rte_pktmbuf_free_bulk(queue_.data(), queued_); }

size_t Transmitter::Acquire(std::span<TxBuffer> buffers) {
  if (backed_up() || buffers.empty()) return 0;
  EnsureMempoolCache();
  // The queue is empty, and so can serve as scratch space.
  const size_t count = std::min(buffers.size(), Transport::kMaxHeldBuffers);
  if (rte_pktmbuf_alloc_bulk(port_.device().pool, queue_.data(), count) != 0) return 0;
  for (size_t i = 0; i < count; ++i) {
    buffers[i] = {rte_pktmbuf_mtod_offset(queue_[i], std::byte*, sizeof(UdpFrame)), queue_[i]};
  }
  return count;
}

void Transmitter::Send(std::span<const TxPacket> packets) {
  for (const TxPacket& packet : packets) {
    auto* const frame = static_cast<rte_mbuf*>(packet.buffer.handle);
    if (!Frame(packet, frame)) [[unlikely]] {
      rte_pktmbuf_free(frame);
    } else if (ToStation(packet.to).ip == binding_.self.ip) [[unlikely]] {
      port_.LoopBack(frame);
    } else {
      Enqueue(frame);
    }
  }
  if (backed_up()) Flush();
}

void Transmitter::SendArp(const ArpFrame& arp) {
  rte_mbuf* const frame = rte_pktmbuf_alloc(port_.device().pool);
  if (frame == nullptr) return;
  *rte_pktmbuf_mtod(frame, ArpFrame*) = arp;
  SetLength(frame, sizeof(arp));
  PadForEthernet(frame);
  Enqueue(frame);
  Flush();
}

void Transmitter::Flush() {
  const size_t sent = port_.Transmit(binding_, std::span(queue_).first(queued_));
  if (sent != 0) stalled_since_ = kNever;
  queued_ -= sent;
  if (backed_up()) [[unlikely]] {
    KeepUnsent(sent);
  }
}

inline bool Transmitter::Frame(const TxPacket& packet, rte_mbuf* frame) {
  if (packet.size == 0) return false;
  const size_t size = packet.size + packet.tail.size();
  if (size > max_packet_) {
    ++counters_.send_drops;
    return false;
  }
  if (!packet.tail.empty()) {
    std::memcpy(packet.buffer.data + packet.size, packet.tail.data(), packet.tail.size());
    counters_.tail_bytes_copied += packet.tail.size();
  }
  UdpFrame& headers = *rte_pktmbuf_mtod(frame, UdpFrame*);
  const Station to = ToStation(packet.to);
  WriteUdpHeaders(headers, binding_.self, to, size);
  SetLength(frame, sizeof(UdpFrame) + size);

  const Checksums checksums = port_.device().send_checksums;
  if (checksums == Checksums::kNone) return true;
  if (checksums == Checksums::kDevice && to.ip != binding_.self.ip) {
    RequestUdpChecksum(frame, headers);
  } else {
    WriteUdpChecksum(headers);
  }
  PadForEthernet(frame);
  return true;
}

inline void Transmitter::Enqueue(rte_mbuf* frame) {
  if (queued_ == queue_.size()) [[unlikely]] {
    ++counters_.send_drops;
    rte_pktmbuf_free(frame);
    return;
  }
  queue_[queued_++] = frame;
}

void Transmitter::KeepUnsent(size_t sent) {
  std::memmove(queue_.data(), &queue_[sent], queued_ * sizeof(rte_mbuf*));
  const Instant now = std::chrono::steady_clock::now();
  // Asking for the link can be slow, so it is done once per stall.
  const bool link_down = stalled_since_ == kNever && sent == 0 && !LinkIsUp(port_.device());
  if (!link_down && sent == 0) stalled_since_ = std::min(stalled_since_, now);
  if (link_down || (stalled_since_ != kNever && now - stalled_since_ >= kMaxStall)) {
    counters_.send_drops += queued_;
    rte_pktmbuf_free_bulk(queue_.data(), queued_);
    queued_ = 0;
  }
}

}  // namespace flit::internal
