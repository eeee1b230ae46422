#include "flit/transport/dpdk/transmitter.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "flit/base/copy_bytes.h"
#include "flit/transport/dpdk/dma_memory.h"
#include "flit/transport/dpdk/eal.h"

namespace flit::internal {
namespace {

// A device that takes nothing for this long is stuck. Its backlog is dropped, since that would
// otherwise keep the endpoint awake, and from calling its neighbours on the same port.
constexpr Duration kMaxStall = std::chrono::milliseconds(100);
// Asking for the link can be a command to the firmware, and at line rate the ring is often full.
constexpr Duration kStallBeforeLinkCheck = std::chrono::milliseconds(1);

// A driver notices that frames have gone only once some more have followed them. When the endpoint
// sends no more, fillers follow instead: twice as many each time, up to this.
constexpr size_t kMostFillers = Transport::kMaxHeldBuffers;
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
    : port_(port),
      binding_(binding),
      counters_(counters),
      max_packet_(MaxPacket(port.device())),
      header_writer_(binding.self) {
  if (port.device().gathering != Gathering::kNone) loans_.emplace(port.device().tail_pool);
}

bool Transmitter::Close() {
  if (std::exchange(closed_, true)) return Reclaim(/*force=*/false) == 0;
  rte_pktmbuf_free_bulk(queue_.data(), std::exchange(queued_, 0));
  rte_pktmbuf_free_bulk(recycled_.data(), std::exchange(recycled_count_, 0));
  const Instant give_up = std::chrono::steady_clock::now() + kMaxCloseWait;
  while (Reclaim(/*force=*/true) != 0 && std::chrono::steady_clock::now() < give_up) {
    std::this_thread::sleep_for(kMinFillerDelay);
  }
  rte_pktmbuf_free_bulk(queue_.data(), std::exchange(queued_, 0));
  return Reclaim(/*force=*/false) == 0;
}

void Transmitter::Recycle(std::span<rte_mbuf*> received) {
  const rte_mempool* const pool = port_.device().pool;
  size_t count = recycled_count_;
  size_t left = received.size();
  for (; left != 0 && count != recycled_.size() && !closed_; --left) {
    rte_mbuf* const frame = received[left - 1];
    if (rte_mbuf_refcnt_read(frame) != 1 || frame->nb_segs != 1 || !RTE_MBUF_DIRECT(frame) ||
        frame->pool != pool) [[unlikely]]
      break;
    recycled_[count++] = frame;
  }
  recycled_count_ = count;
  if (left != 0) rte_pktmbuf_free_bulk(received.data(), left);
}

size_t Transmitter::Acquire(std::span<TxBuffer> buffers) {
  if (backed_up() || buffers.empty()) return 0;
  if (recycled_count_ == 0) {
    EnsureMempoolCache();
    const size_t count = std::min(buffers.size(), recycled_.size());
    if (rte_mempool_get_bulk(port_.device().pool, reinterpret_cast<void**>(recycled_.data()),
                             count) != 0)
      return 0;
    recycled_count_ = count;
  }
  const size_t count = std::min(buffers.size(), recycled_count_);
  recycled_count_ -= count;
  rte_mbuf* const* next = &recycled_[recycled_count_];
  for (TxBuffer& buffer : buffers.first(count)) {
    rte_mbuf* const frame = *next++;
    rte_pktmbuf_reset(frame);
    buffer = {rte_pktmbuf_mtod_offset(frame, std::byte*, sizeof(UdpFrame)), frame};
  }
  return count;
}

void Transmitter::Send(std::span<const TxPacket> packets) {
  const bool has_room = queued_ + packets.size() <= queue_.size();
  const size_t most = has_room ? max_packet_ : 0;
  const Ipv4Address self = binding_.self.ip;
  const bool needs_checksum = port_.device().send_checksums != Checksums::kNone;
  const uint64_t first = packets_;
  for (const TxPacket& packet : packets) {
    const size_t size = packet.size;
    if (size - 1 >= most || !packet.tail.empty() || StationOf(packet.to).ip == self) [[unlikely]] {
      packets_ = first + (&packet - packets.data());
      SendAnyKind(packet);
      continue;
    }
    auto* const frame = static_cast<rte_mbuf*>(packet.buffer.handle);
    UdpFrame& headers = *reinterpret_cast<UdpFrame*>(packet.buffer.data - sizeof(UdpFrame));
    queue_[queued_++] = frame;
    SetLength(frame, sizeof(UdpFrame) + size);
    header_writer_.Write(headers, StationOf(packet.to), size,
                         (packet.options & TxPacket::kEcnCapable) != 0);
    if (needs_checksum) AddChecksum(headers, frame, {});
  }
  packets_ = first + packets.size();
  if (backed_up()) Flush();
}

// For a packet that is empty, too large, has a tail, or is for this host.
[[gnu::noinline]] void Transmitter::SendAnyKind(const TxPacket& packet) {
  auto* const frame = static_cast<rte_mbuf*>(packet.buffer.handle);
  const size_t size = packet.size + packet.tail.size();
  if (packet.size == 0 || size > max_packet_) {
    counters_.send_drops += packet.size != 0 ? 1 : 0;
    return rte_pktmbuf_free(frame);
  }
  const bool is_local = StationOf(packet.to).ip == binding_.self.ip;
  const std::span<const std::byte> lent = AttachTail(packet, frame, is_local);
  UdpFrame& headers = *rte_pktmbuf_mtod(frame, UdpFrame*);
  header_writer_.Write(headers, StationOf(packet.to), size,
                       (packet.options & TxPacket::kEcnCapable) != 0);
  frame->pkt_len = sizeof(UdpFrame) + size;
  frame->data_len = sizeof(UdpFrame) + size - lent.size();
  if (port_.device().send_checksums != Checksums::kNone) AddChecksum(headers, frame, lent);
  // No switch would send a frame back to its own port.
  is_local ? port_.HandOver(frame) : Enqueue(frame);
}

void Transmitter::SendArp(const ArpFrame& arp) {
  if (const KernelShare* kernel = port_.kernel()) return kernel->SendArp(arp);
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
    fillers_ = port_.device().driver->fillers;
    next_fillers_ = now + kMinFillerDelay;
  }
  if (now < next_fillers_ || fillers_ == 0) return;
  next_fillers_ = now + std::min(now - awaited_since_, kMaxFillerDelay);
  if (rte_pktmbuf_alloc_bulk(port_.device().pool, queue_.data(), fillers_) != 0) return;
  queued_ = std::exchange(fillers_, std::min(2 * fillers_, kMostFillers));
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

void Transmitter::AddChecksum(UdpFrame& headers, rte_mbuf* frame, std::span<const std::byte> lent) {
  if (port_.device().send_checksums == Checksums::kDevice &&
      headers.destination_ip != binding_.self.ip) {
    RequestUdpChecksum(frame, headers);
  } else {
    WriteUdpChecksum(headers, lent);
  }
  PadForEthernet(frame);
}

std::span<const std::byte> Transmitter::AttachTail(const TxPacket& packet, rte_mbuf* frame,
                                                   bool is_local) {
  const std::span<const std::byte> tail = packet.tail;
  const bool lendable = loans_ && tail.size() >= kGatherThreshold && !is_local &&
                        DeviceCanRead(port_.device(), packet.tail_memory, tail);
  if (rte_mbuf* const segment = lendable ? loans_->Lend(tail, packets_) : nullptr) {
    frame->next = segment;
    frame->nb_segs = 2;
    return tail;
  }
  CopyBytes(tail, packet.buffer.data + packet.size);
  counters_.tail_bytes_copied += tail.size();
  return {};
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
  if (!link_up_ && now - stalled_since_ >= kStallBeforeLinkCheck) link_up_ = port_.IsLinkUp();
  if (!link_up_.value_or(true) || now - stalled_since_ >= kMaxStall) {
    counters_.send_drops += queued_;
    rte_pktmbuf_free_bulk(queue_.data(), queued_);
    queued_ = 0;
  }
}

}  // namespace flit::internal
