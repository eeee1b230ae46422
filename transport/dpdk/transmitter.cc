#include "flit/transport/dpdk/transmitter.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "flit/transport/dpdk/dma_memory.h"
#include "flit/transport/dpdk/eal.h"

namespace flit::internal {
namespace {

// A device that takes nothing for this long is stuck. Its backlog is dropped, since that would
// otherwise keep the endpoint awake, and from calling its neighbours on the same port.
constexpr Duration kMaxStall = std::chrono::milliseconds(100);
// Asking for the link can be a command to the firmware, and at line rate the ring is often full.
constexpr Duration kStallBeforeLinkCheck = std::chrono::milliseconds(1);

// A driver notices that frames have gone only once some more have followed them: 5 for virtio, and
// up to 32 for Intel's. When the endpoint sends no more, fillers follow instead.
constexpr size_t kFillers = 8;
constexpr Duration kMinFillerDelay = std::chrono::microseconds(500);
constexpr Duration kMaxFillerDelay = std::chrono::milliseconds(100);
constexpr uint16_t kExperimentalEtherType = NetworkOrder(0x88b5);

// A device that has not sent its ring by then is stuck.
constexpr Duration kMaxCloseWait = std::chrono::seconds(1);

void SetLength(rte_mbuf* frame, size_t bytes) {
  frame->data_len = bytes;
  frame->pkt_len = bytes;
}

// Not every driver pads a short frame.
void PadForEthernet(rte_mbuf* frame) {
  constexpr size_t kMinFrame = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN;
  if (frame->pkt_len >= kMinFrame) return;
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
    : port_(port), binding_(binding), counters_(counters), max_packet_(MaxPacket(port.device())) {
  if (port.device().gathering != Gathering::kNone) loans_.emplace(port.device().tail_pool);
}

bool Transmitter::Close() {
  if (std::exchange(closed_, true)) return Reclaim(/*force=*/false) == 0;
  rte_pktmbuf_free_bulk(queue_.data(), std::exchange(queued_, 0));
  const Instant give_up = std::chrono::steady_clock::now() + kMaxCloseWait;
  while (Reclaim(/*force=*/true) != 0 && std::chrono::steady_clock::now() < give_up) {
    std::this_thread::sleep_for(kMinFillerDelay);
  }
  rte_pktmbuf_free_bulk(queue_.data(), std::exchange(queued_, 0));
  return Reclaim(/*force=*/false) == 0;
}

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
    } else if (StationOf(packet.to).ip == binding_.self.ip) [[unlikely]] {
      port_.HandOver(frame);  // No switch would send it back.
    } else {
      Enqueue(frame);
    }
    ++packets_;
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

size_t Transmitter::Reclaim(bool force) {
  if (!loans_) return 0;
  std::optional<uint64_t> oldest = loans_->Oldest();
  if (oldest && force) {
    if (backed_up()) Flush();
    port_.FreeSentFrames(binding_);
    oldest = loans_->Oldest();
    if (oldest && !backed_up()) SendFillersIfDue(*oldest);
  }
  return oldest ? packets_ - *oldest : 0;
}

void Transmitter::SendFillersIfDue(uint64_t oldest_loan) {
  const Instant now = std::chrono::steady_clock::now();
  if (std::exchange(awaited_loan_, oldest_loan) != oldest_loan) {
    awaited_since_ = now;
    next_fillers_ = now + kMinFillerDelay;
  }
  if (now < next_fillers_) return;
  next_fillers_ = now + std::min(now - awaited_since_, kMaxFillerDelay);
  if (rte_pktmbuf_alloc_bulk(port_.device().pool, queue_.data(), kFillers) != 0) return;
  queued_ = kFillers;
  for (rte_mbuf* frame : std::span(queue_).first(queued_)) {
    // A switch discards a frame for the port that it came from.
    *rte_pktmbuf_mtod(frame, EthernetHeader*) = {binding_.self.mac, binding_.self.mac,
                                                 kExperimentalEtherType};
    SetLength(frame, sizeof(EthernetHeader));
    PadForEthernet(frame);
  }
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

[[gnu::always_inline]] inline void Transmitter::WriteHeaders(const TxPacket& packet, size_t size,
                                                             rte_mbuf* frame,
                                                             std::span<const std::byte> lent) {
  UdpFrame& headers = *rte_pktmbuf_mtod(frame, UdpFrame*);
  WriteUdpHeaders(headers, binding_.self, StationOf(packet.to), size);
  frame->pkt_len = sizeof(UdpFrame) + size;
  frame->data_len = sizeof(UdpFrame) + size - lent.size();

  const Checksums checksums = port_.device().send_checksums;
  if (checksums == Checksums::kNone) return;
  if (checksums == Checksums::kDevice && StationOf(packet.to).ip != binding_.self.ip) {
    RequestUdpChecksum(frame, headers);
  } else {
    WriteUdpChecksum(headers, lent);
  }
  PadForEthernet(frame);
}

inline bool Transmitter::Frame(const TxPacket& packet, rte_mbuf* frame) {
  if (packet.size == 0) return false;
  if (packet.size + packet.tail.size() > max_packet_) {
    ++counters_.send_drops;
    return false;
  }
  if (packet.tail.empty()) [[likely]] {
    WriteHeaders(packet, packet.size, frame, {});
  } else {
    FrameWithTail(packet, frame);
  }
  return true;
}

[[gnu::noinline]] void Transmitter::FrameWithTail(const TxPacket& packet, rte_mbuf* frame) {
  const std::span<const std::byte> tail = packet.tail;
  const bool lendable = loans_ && tail.size() >= kGatherThreshold &&
                        StationOf(packet.to).ip != binding_.self.ip &&
                        DeviceCanRead(port_.device(), packet.tail_memory, tail);
  rte_mbuf* const segment = lendable ? loans_->Lend(tail, packets_) : nullptr;
  if (segment != nullptr) {
    frame->next = segment;
    frame->nb_segs = 2;
  } else {
    std::memcpy(packet.buffer.data + packet.size, tail.data(), tail.size());
    counters_.tail_bytes_copied += tail.size();
  }
  WriteHeaders(packet, packet.size + tail.size(), frame,
               tail.first(segment != nullptr ? tail.size() : 0));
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
  if (sent != 0) return;
  const Instant now = std::chrono::steady_clock::now();
  if (stalled_since_ == kNever) {
    stalled_since_ = now;
    link_up_.reset();
  }
  if (!link_up_ && now - stalled_since_ >= kStallBeforeLinkCheck)
    link_up_ = LinkIsUp(port_.device());
  if (!link_up_.value_or(true) || now - stalled_since_ >= kMaxStall) {
    counters_.send_drops += queued_;
    rte_pktmbuf_free_bulk(queue_.data(), queued_);
    queued_ = 0;
  }
}

}  // namespace flit::internal
