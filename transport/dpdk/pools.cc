#include "flit/transport/dpdk/pools.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>
#include <sys/mman.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/transport/dpdk/host_setup.h"

namespace flit::internal {
namespace {

constexpr unsigned kMempoolCache = 128;
constexpr uint32_t kMinEndpoints = 32;
// AF_XDP's driver keeps this many mbufs in each queue's fill ring, whatever the size of its others.
constexpr uint32_t kXdpFillRing = 2048;

uint16_t MbufBytes(const rte_eth_dev_info& info, const Device& device) {
  const uint32_t mtu = std::max(device.mtu, device.configuration.rxmode.mtu);
  const uint32_t frame = mtu + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 2 * RTE_VLAN_HLEN;
  // NICs round a buffer's size down to whole KiB. memif sends fastest from mbufs that are no larger
  // than its own buffers.
  const uint32_t room = device.is_memif()
                            ? RTE_ALIGN_CEIL(frame, RTE_CACHE_LINE_SIZE)
                            : std::max<uint32_t>({RTE_ALIGN_CEIL(frame, 1024), info.min_rx_bufsize,
                                                  RTE_MBUF_DEFAULT_DATAROOM});
  return std::min<uint32_t>(RTE_PKTMBUF_HEADROOM + room, UINT16_MAX);
}

// A name that no earlier attempt on this port has taken.
std::string NewPoolName() {
  static int count = 0;
  return absl::StrCat("flit", count++);
}

// Before DPDK 24.11, AF_XDP's driver gives the kernel only as much memory as the mbufs would take
// without gaps. And a NIC cannot use a frame that crosses pages. So each mbuf is one page of one
// range.
rte_mempool* CreatePoolOfPages(uint32_t count) {
  constexpr uint32_t kPage = 4096;
  constexpr unsigned kFlags = RTE_MEMPOOL_F_NO_SPREAD | RTE_MEMPOOL_F_NO_IOVA_CONTIG;
  const uint32_t element = kPage - rte_mempool_calc_obj_size(0, kFlags, nullptr);
  rte_mempool* const pool =
      rte_mempool_create_empty(NewPoolName().c_str(), count, element, kMempoolCache,
                               sizeof(rte_pktmbuf_pool_private), SOCKET_ID_ANY, kFlags);
  if (pool == nullptr) return nullptr;
  const size_t bytes = size_t{count} * kPage;
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  rte_pktmbuf_pool_init(pool, nullptr);
  if (memory == MAP_FAILED ||
      rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), nullptr) != 0 ||
      rte_mempool_populate_iova(pool, static_cast<char*>(memory), RTE_BAD_IOVA, bytes, nullptr,
                                nullptr) != static_cast<int>(count)) {
    rte_mempool_free(pool);
    if (memory != MAP_FAILED) munmap(memory, bytes);
    rte_errno = ENOMEM;
    return nullptr;
  }
  rte_mempool_obj_iter(pool, rte_pktmbuf_init, nullptr);
  return pool;
}

}  // namespace

std::string CreatePool(const rte_eth_dev_info& info, Device& device) {
  const bool is_xdp = device.driver->kind == Driver::Kind::kXdp;
  // memif copies frames into rings of its own.
  const uint32_t of_each_queue =
      device.is_memif() ? 0
                        : (is_xdp ? kXdpFillRing : device.receive_descriptors) + device.send_ring;
  device.max_endpoints = std::max<uint32_t>(kMinEndpoints, 2 * device.queues);
  const uint32_t count =
      device.queues * of_each_queue + device.max_endpoints * Device::kMbufsPerEndpoint;
  const uint16_t bytes = MbufBytes(info, device);
  // Memory beside the device is best, but there may be none.
  for (const int socket : {rte_eth_dev_socket_id(device.id), SOCKET_ID_ANY}) {
    device.pool = is_xdp ? CreatePoolOfPages(count)
                         : rte_pktmbuf_pool_create(NewPoolName().c_str(), count, kMempoolCache, 0,
                                                   bytes, socket);
    if (device.pool != nullptr) return "";
  }
  const std::string cause = rte_strerror(rte_errno);
  const uint64_t mebibytes = (uint64_t{count} * (bytes + 2 * sizeof(rte_mbuf)) >> 20) + 1;
  const std::string advice =
      rte_eal_has_hugepages() != 0 ? HugepageAdvice(mebibytes) : "raise the EAL argument -m";
  return absl::StrCat(cause, "; it needs at least ", mebibytes, " MiB", advice.empty() ? "" : "; ",
                      advice);
}

void CreateTailPool(Device& device) {
  const uint32_t count =
      device.queues * device.send_ring + device.max_endpoints * Device::kMbufsPerEndpoint;
  device.tail_pool = rte_pktmbuf_pool_create(NewPoolName().c_str(), count, kMempoolCache, 0, 0,
                                             device.pool->socket_id);
  if (device.tail_pool == nullptr) device.gathering = Gathering::kNone;
}

}  // namespace flit::internal
