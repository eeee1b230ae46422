#include "flit/apps/bench/floor/dpdk_link.h"

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_lcore.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace flit::bench {
namespace {

constexpr size_t kBurst = 32;
constexpr uint16_t kRingSlots = 1024;
constexpr unsigned kPoolBuffers = 1023;
constexpr unsigned kPoolCache = 256;

struct Headers {
  rte_ether_hdr ethernet;
  rte_ipv4_hdr ip;
  rte_udp_hdr udp;
} __attribute__((packed, aligned(2)));
static_assert(sizeof(Headers) == 42);

class DpdkLink final : public Link {
 public:
  DpdkLink(uint16_t port, rte_mempool* pool, uint32_t mtu)
      : port_(port), pool_(pool), mtu_(mtu), overflow_(mtu) {
    headers_.ethernet.ether_type = rte_cpu_to_be_16(RTE_ETHER_TYPE_IPV4);
    headers_.ip.version_ihl = RTE_IPV4_VHL_DEF;
    headers_.ip.time_to_live = 1;
    headers_.ip.next_proto_id = IPPROTO_UDP;
  }

  ~DpdkLink() override {
    rte_pktmbuf_free_bulk(staged_.data(), staged_count_);
    rte_pktmbuf_free_bulk(received_.data(), received_count_);
  }

  LinkLimits limits() const override {
    return {.packet_bytes = mtu_ - sizeof(rte_ipv4_hdr) - sizeof(rte_udp_hdr),
            .window_bytes = 512 << 10,
            .window_packets = kRingSlots / 2,
            .flush_messages = 32,
            .flush_bytes = 64 << 10};
  }

  std::byte* Stage(size_t head_bytes, Packet tail) override {
    if (staged_count_ == kBurst) Flush();
    rte_mbuf* const buffer = rte_pktmbuf_alloc(pool_);
    if (buffer == nullptr) return overflow_.data();
    staged_[staged_count_++] = buffer;

    const size_t udp_bytes = sizeof(rte_udp_hdr) + head_bytes + tail.size();
    const size_t ip_bytes = sizeof(rte_ipv4_hdr) + udp_bytes;
    buffer->pkt_len = buffer->data_len = static_cast<uint16_t>(sizeof(rte_ether_hdr) + ip_bytes);
    auto* const headers = rte_pktmbuf_mtod(buffer, Headers*);
    *headers = headers_;
    headers->ip.total_length = rte_cpu_to_be_16(static_cast<uint16_t>(ip_bytes));
    headers->udp.dgram_len = rte_cpu_to_be_16(static_cast<uint16_t>(udp_bytes));
    auto* const head = reinterpret_cast<std::byte*>(headers + 1);
    if (!tail.empty()) std::memcpy(head + head_bytes, tail.data(), tail.size());
    return head;
  }

  void Flush() override {
    if (staged_count_ == 0) return;
    const uint16_t sent = rte_eth_tx_burst(port_, 0, staged_.data(), staged_count_);
    if (sent != staged_count_) rte_pktmbuf_free_bulk(&staged_[sent], staged_count_ - sent);
    staged_count_ = 0;
  }

  std::span<const Packet> Receive(size_t expected) override {
    if (received_count_ != 0) rte_pktmbuf_free_bulk(received_.data(), received_count_);
    received_count_ = rte_eth_rx_burst(port_, 0, received_.data(),
                                       static_cast<uint16_t>(std::min(expected, kBurst)));
    for (size_t i = 0; i < received_count_; ++i) {
      const Packet frame(rte_pktmbuf_mtod(received_[i], const std::byte*), received_[i]->data_len);
      packets_[i] = frame.subspan(std::min(sizeof(Headers), frame.size()));
    }
    return {packets_.data(), received_count_};
  }

 private:
  const uint16_t port_;
  rte_mempool* const pool_;
  const uint32_t mtu_;
  Headers headers_ = {};
  std::vector<std::byte> overflow_;  // A packet that gets no buffer is written here, and dropped.

  std::array<rte_mbuf*, kBurst> staged_ = {};
  uint16_t staged_count_ = 0;
  std::array<rte_mbuf*, kBurst> received_ = {};
  uint16_t received_count_ = 0;
  std::array<Packet, kBurst> packets_;
};

absl::Status Failed(const std::string& device, int error) {
  return absl::UnavailableError("cannot start " + device +
                                " for the floor: " + rte_strerror(error));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Link>> OpenDpdkLink(const std::string& device, uint32_t mtu) {
  uint16_t port = 0;
  if (rte_eth_dev_get_port_by_name(device.c_str(), &port) != 0) return Failed(device, ENODEV);
  // Only a thread that DPDK knows has a cache in the pool.
  if (rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() != 0)
    return Failed(device, rte_errno);

  const auto room = static_cast<uint16_t>(RTE_PKTMBUF_HEADROOM + sizeof(rte_ether_hdr) + mtu);
  rte_mempool* const pool = rte_pktmbuf_pool_create(("floor_" + device).c_str(), kPoolBuffers,
                                                    kPoolCache, 0, room, SOCKET_ID_ANY);
  if (pool == nullptr) return Failed(device, rte_errno);

  const rte_eth_conf config = {};
  const auto node = static_cast<unsigned>(SOCKET_ID_ANY);
  int result = rte_eth_dev_configure(port, 1, 1, &config);
  if (result == 0) result = rte_eth_rx_queue_setup(port, 0, kRingSlots, node, nullptr, pool);
  if (result == 0) result = rte_eth_tx_queue_setup(port, 0, kRingSlots, node, nullptr);
  if (result == 0) result = rte_eth_dev_start(port);
  if (result != 0) return Failed(device, -result);
  return std::make_unique<DpdkLink>(port, pool, mtu);
}

}  // namespace flit::bench
