#include "tests/transport/strict/nic.h"

#include <rte_arp.h>
#include <rte_ip.h>
#include <rte_udp.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstring>

#include "flit/base/die.h"

namespace flit::testing::strict {
namespace {

constexpr size_t kUdpOffset = sizeof(rte_ether_hdr) + sizeof(rte_ipv4_hdr);
constexpr rte_ether_addr kGatewayMac = {{2, 0, 0, 0, 0, 254}};

template <typename Header>
Header HeaderAt(const std::string& frame, size_t offset) {
  Header header;
  std::memcpy(&header, &frame[offset], sizeof(header));
  return header;
}

template <typename Header>
void Overwrite(std::string& frame, size_t offset, const Header& header) {
  std::memcpy(&frame[offset], &header, sizeof(header));
}

bool HasType(const std::string& frame, uint16_t type) {
  return HeaderAt<rte_ether_hdr>(frame, 0).ether_type == rte_cpu_to_be_16(type);
}

bool IsMapped(Nic& nic, const char* bytes, size_t size) {
  const auto& mappings = MappingsOf(nic);
  auto range = mappings.upper_bound(bytes);
  return range != mappings.begin() && (--range, bytes + size <= range->first + range->second);
}

std::string ReadByDma(Nic& nic, const rte_mbuf* frame) {
  std::string bytes;
  for (const rte_mbuf* segment = frame; segment != nullptr; segment = segment->next) {
    const char* const data = rte_pktmbuf_mtod(segment, const char*);
    Require(!RTE_MBUF_HAS_EXTBUF(segment) || IsMapped(nic, data, segment->data_len),
            "a NIC reads only memory that is mapped for it");
    bytes.append(data, segment->data_len);
  }
  Require(bytes.size() == frame->pkt_len, "a frame's length is that of its segments");
  if ((frame->ol_flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_UDP_CKSUM) {
    const size_t offset = frame->l2_len + frame->l3_len;
    auto udp = HeaderAt<rte_udp_hdr>(bytes, offset);
    const uint16_t sum = ~rte_raw_cksum(&bytes[offset], rte_be_to_cpu_16(udp.dgram_len));
    udp.dgram_cksum = sum != 0 ? sum : UINT16_MAX;
    Overwrite(bytes, offset, udp);
  }
  return bytes;
}

// The gateway, whose address ends in 254, answers ARP and forwards what is sent to it.
void Route(Nic& from, Nic& to, std::string frame) {
  const auto ethernet = HeaderAt<rte_ether_hdr>(frame, 0);
  if (HasType(frame, RTE_ETHER_TYPE_ARP)) {
    auto arp = HeaderAt<rte_arp_hdr>(frame, sizeof(ethernet));
    if (rte_be_to_cpu_32(arp.arp_data.arp_tip) % 256 != 254) return;
    arp.arp_opcode = rte_cpu_to_be_16(RTE_ARP_OP_REPLY);
    arp.arp_data = {kGatewayMac, arp.arp_data.arp_tip, from.mac(), arp.arp_data.arp_sip};
    Overwrite(frame, sizeof(ethernet), arp);
    Overwrite(frame, 0, rte_ether_hdr{from.mac(), kGatewayMac, ethernet.ether_type});
    from.Arrive(frame);
  } else if (rte_is_same_ether_addr(&ethernet.dst_addr, &kGatewayMac) != 0) {
    Overwrite(frame, 0, rte_ether_hdr{to.mac(), kGatewayMac, ethernet.ether_type});
    to.Arrive(frame);
  }
}

// Null if the frame is the kernel's.
ReceiveQueue* QueueFor(Nic& nic, const std::string& frame) {
  const auto ip = HeaderAt<rte_ipv4_hdr>(frame, sizeof(rte_ether_hdr));
  const auto udp = HeaderAt<rte_udp_hdr>(frame, kUdpOffset);
  const bool is_udp = HasType(frame, RTE_ETHER_TYPE_IPV4) && ip.next_proto_id == IPPROTO_UDP;
  for (const Rule& rule : nic.rules) {
    if (is_udp && rule.ip == ip.dst_addr && rule.udp_port == udp.dst_port)
      return &nic.receive_queues[rule.queue];
  }
  if (nic.is_isolated) return nullptr;
  const bool spreads = is_udp && nic.configuration.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS;
  const size_t hash = rte_be_to_cpu_16(udp.src_port) + rte_be_to_cpu_16(udp.dst_port);
  return &nic.receive_queues[spreads ? nic.hash_table[hash % kHashTableSize] : 0];
}

void Interrupt(Nic& nic, ReceiveQueue& queue) {
  const Interrupts kind = TheModel().interrupts;
  const bool is_off_by_one = kind == Interrupts::kVectorsOffByOne && nic.queues > 1;
  if (queue.has_event || !std::exchange((&queue)[is_off_by_one ? 1 : 0].is_armed, false)) return;
  queue.has_event = kind == Interrupts::kEvents;
  eventfd_write(queue.interrupt.get(), 1);
}

void Refill(ReceiveQueue& queue) {
  while (queue.empty.size() + queue.filled.size() < queue.slots) {
    queue.empty.push_back(rte_pktmbuf_alloc(queue.pool));
    Require(queue.empty.back() != nullptr, "the pool can always refill a ring");
  }
}

}  // namespace

void Require(bool condition, const char* rule) {
  if (!condition) internal::Die(std::string("the strict driver requires that ") + rule);
}

std::recursive_mutex& TheLock() {
  static auto& lock = *new std::recursive_mutex;
  return lock;
}

std::array<Nic, kPorts>& TheNics() {
  static auto& nics = *new std::array<Nic, kPorts>;
  return nics;
}

std::map<const char*, size_t>& MappingsOf(Nic& nic) {
  return TheModel().is_bifurcated ? nic.mapped : TheNics()[0].mapped;
}

void FreeFirst(SendQueue& queue, size_t count) {
  queue.sent -= std::min(count, queue.sent);
  queue.requested -= std::min(count, queue.requested);
  for (; count != 0; --count) {
    queue.slots_used -= queue.frames.front()->nb_segs;
    rte_pktmbuf_free(queue.frames.front());
    queue.frames.pop_front();
  }
}

uint16_t Nic::id() const { return this - TheNics().data(); }

void Nic::Start() {
  for (uint16_t i = 0; i < queues; ++i) {
    Require(receive_queues[i].slots != 0 && send_queues[i].slots != 0, "every queue is set up");
    Refill(receive_queues[i]);
    receive_queues[i].interrupt = internal::UniqueFd(eventfd(0, EFD_CLOEXEC));
  }
  for (size_t i = 0; i < kHashTableSize; ++i) hash_table[i] = i % queues;
  is_started = true;
  ++starts;
  if (!TheModel().has_watchdog) return;
  rte_timer_subsystem_init();
  rte_timer_init(&watchdog);
  const auto check = [](rte_timer*, void* nic) {
    const std::lock_guard lock(TheLock());
    if (static_cast<Nic*>(nic)->has_hung) static_cast<Nic*>(nic)->AskForReset();
  };
  rte_timer_reset(&watchdog, rte_get_timer_hz() / 100, PERIODICAL, rte_lcore_id(), check, this);
}

void Nic::Stop() {
  if (is_started && TheModel().has_watchdog) rte_timer_stop(&watchdog);
  is_started = has_hung = false;
  rules.clear();
  for (SendQueue& queue : send_queues) {
    Require(!queue.is_entered, "no thread sends while its port is stopped");
    FreeFirst(queue, queue.frames.size());
  }
  for (ReceiveQueue& queue : receive_queues) {
    Require(!queue.is_entered, "no thread receives while its port is stopped");
    for (rte_mbuf* frame : std::exchange(queue.empty, {})) rte_pktmbuf_free(frame);
    for (rte_mbuf* frame : std::exchange(queue.filled, {})) rte_pktmbuf_free(frame);
    queue.interrupt = internal::UniqueFd();
    queue.is_armed = queue.has_event = false;
  }
}

void Nic::AskForReset() {
  if (on_reset != nullptr) on_reset(id(), RTE_ETH_EVENT_INTR_RESET, on_reset_argument, nullptr);
}

uint16_t Nic::Receive(ReceiveQueue& queue, rte_mbuf** frames, uint16_t most) {
  // Vector code takes frames in fours.
  const uint16_t count = std::min<size_t>(most / 4 * 4, queue.filled.size());
  std::copy_n(queue.filled.begin(), count, frames);
  queue.filled.erase(queue.filled.begin(), queue.filled.begin() + count);
  Refill(queue);
  return count;
}

void Nic::FreeCompleted(SendQueue& queue) {
  const Freeing freeing = TheModel().freeing;
  if (freeing == Freeing::kInRequestedBatches && queue.sent >= queue.requested)
    FreeFirst(queue, queue.requested);
  if (freeing == Freeing::kPastThreshold && queue.slots_used >= 64) FreeFirst(queue, queue.sent);
}

uint16_t Nic::Post(SendQueue& queue, rte_mbuf** frames, uint16_t count) {
  FreeCompleted(queue);
  uint16_t taken = 0;
  for (; taken < count; ++taken) {
    rte_mbuf* const frame = frames[taken];
    Require(
        frame->nb_segs == 1 || (configuration.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0,
        "a frame has several segments only if that was configured");
    Require(frame->pkt_len >= RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN, "short frames are padded");
    const auto fits = [&] { return queue.slots_used + frame->nb_segs <= queue.slots; };
    while (!fits() && queue.sent != 0) FreeFirst(queue, 1);
    if (!fits()) break;
    queue.frames.push_back(frame);
    queue.slots_used += frame->nb_segs;
    queue.buffers_since_request += frame->nb_segs;
  }
  if (queue.buffers_since_request >= 32) {
    queue.buffers_since_request = 0;
    queue.requested = queue.frames.size();
  }
  Transmit(queue);
  return taken;
}

void Nic::Transmit(SendQueue& queue) {
  Nic& other = TheNics()[id() ^ 1];
  while (queue.sent < queue.frames.size() && !is_paused && !has_hung) {
    std::string frame = ReadByDma(*this, queue.frames[queue.sent++]);
    if (!has_link || frame.size() > size_t{mtu} + RTE_ETHER_HDR_LEN) continue;
    TheModel().is_routed ? Route(*this, other, std::move(frame)) : other.Arrive(frame);
  }
}

void Nic::Arrive(const std::string& frame) {
  const rte_ether_addr own = mac(), to = HeaderAt<rte_ether_hdr>(frame, 0).dst_addr;
  const bool is_own = rte_is_same_ether_addr(&to, &own) != 0 || rte_is_broadcast_ether_addr(&to);
  if (!is_started || has_hung || !is_own || frame.size() > size_t{mtu} + RTE_ETHER_HDR_LEN) return;
  ReceiveQueue* const queue = QueueFor(*this, frame);
  if (queue == nullptr) ++frames_for_kernel;
  if (queue == nullptr || queue->empty.empty()) return;
  char* const room = rte_pktmbuf_append(queue->empty.back(), frame.size());
  Require(room != nullptr, "an mbuf holds a whole frame");
  frame.copy(room, frame.size());
  queue->filled.push_back(queue->empty.back());
  queue->empty.pop_back();
  ++queue->received;
  Interrupt(*this, *queue);
}

}  // namespace flit::testing::strict
