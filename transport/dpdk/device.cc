#include "flit/transport/dpdk/device.h"

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/transport/dpdk/eal_log.h"

namespace flit::internal {
namespace {

constexpr uint16_t kRingSize = 1024;
constexpr unsigned kMempoolCache = 128;
constexpr uint32_t kMinEndpoints = 32;
constexpr uint32_t kMinMtu = 1280;
constexpr uint32_t kMaxMtu = 65000;  // An mbuf's length has 16 bits, and includes its headroom.

std::string NameOf(uint16_t id) {
  char name[RTE_ETH_NAME_MAX_LEN] = "";
  rte_eth_dev_get_name_by_port(id, name);
  return name;
}

absl::Status Failure(absl::StatusCode code, const Device& device, const char* action,
                     const std::string& cause) {
  return absl::Status(code,
                      absl::StrCat("cannot ", action, " DPDK port ", device.name, ": ", cause));
}

rte_eth_conf ChooseConfiguration(const rte_eth_dev_info& info, Device& device) {
  rte_eth_conf configuration{};
  if (device.is_memif) {
    // memif reports a fixed MTU of 1500, but carries frames of any size.
    device.send_checksums = device.receive_checksums = Checksums::kNone;
    return configuration;
  }
  configuration.rxmode.mtu = device.mtu;
  if ((info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0) {
    configuration.txmode.offloads |= RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
    device.send_checksums = Checksums::kDevice;
  }
  constexpr uint64_t kReceiveChecksums =
      RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
  if ((info.rx_offload_capa & kReceiveChecksums) == kReceiveChecksums) {
    configuration.rxmode.offloads |= kReceiveChecksums;
    device.receive_checksums = Checksums::kDevice;
  }
  // Spreading flows over the queues gives the endpoints together more room to receive in.
  const uint64_t hashes = info.flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV4_UDP;
  if (device.queues > 1 && hashes != 0) {
    configuration.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    configuration.rx_adv_conf.rss_conf.rss_hf = hashes;
  }
  return configuration;
}

uint16_t MbufBytes(const rte_eth_dev_info& info, const Device& device) {
  const uint32_t frame = device.mtu + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 2 * RTE_VLAN_HLEN;
  // NICs round a buffer's size down to whole KiB. memif sends fastest from mbufs that are no larger
  // than its own buffers.
  const uint32_t room = device.is_memif
                            ? RTE_ALIGN_CEIL(frame, RTE_CACHE_LINE_SIZE)
                            : std::max(RTE_ALIGN_CEIL(frame, 1024), info.min_rx_bufsize);
  return std::min<uint32_t>(RTE_PKTMBUF_HEADROOM + room, UINT16_MAX);
}

absl::Status CreatePool(const rte_eth_dev_info& info, uint32_t ring_mbufs, Device& device) {
  device.max_endpoints = std::max<uint32_t>(kMinEndpoints, 2 * device.queues);
  const uint32_t count = ring_mbufs + device.max_endpoints * Device::kMbufsPerEndpoint;
  const uint16_t bytes = MbufBytes(info, device);
  const std::string name = absl::StrCat("flit", device.id);
  // Memory beside the device is best, but there may be none.
  for (const int socket : {rte_eth_dev_socket_id(device.id), SOCKET_ID_ANY}) {
    device.pool = rte_pktmbuf_pool_create(name.c_str(), count, kMempoolCache, 0, bytes, socket);
    if (device.pool != nullptr) return absl::OkStatus();
  }
  const uint64_t mebibytes = (uint64_t{count} * (bytes + 2 * sizeof(rte_mbuf)) >> 20) + 1;
  return Failure(absl::StatusCode::kResourceExhausted, device, "allocate buffers for",
                 absl::StrCat(rte_strerror(rte_errno), "; it needs at least ", mebibytes,
                              " MiB, so add hugepages or raise the EAL argument -m"));
}

// Returns a negative errno value, or 0.
int StartQueues(const Device& device, uint16_t send_ring) {
  const int socket = device.pool->socket_id;
  for (uint16_t queue = 0; queue < device.queues; ++queue) {
    int result =
        rte_eth_rx_queue_setup(device.id, queue, device.receive_ring, socket, nullptr, device.pool);
    if (result == 0) result = rte_eth_tx_queue_setup(device.id, queue, send_ring, socket, nullptr);
    if (result != 0) return result;
  }
  return rte_eth_dev_start(device.id);
}

}  // namespace

absl::StatusOr<uint16_t> FindDevice(const std::string& port) {
  std::vector<std::string> names;
  uint16_t id = 0;
  RTE_ETH_FOREACH_DEV(id) {
    if (port.empty() || port == NameOf(id) || port == absl::StrCat(id)) return id;
    names.push_back(NameOf(id));
  }
  if (names.empty()) {
    return absl::NotFoundError(absl::StrCat("no DPDK port",
                                            port.empty() ? "" : absl::StrCat(" \"", port, "\""),
                                            ": DPDK found no device; bind a NIC to vfio-pci, or "
                                            "check the EAL arguments -a and --vdev"));
  }
  return absl::NotFoundError(
      absl::StrCat("no DPDK port \"", port, "\"; available: ", absl::StrJoin(names, ", ")));
}

absl::StatusOr<Device> StartDevice(uint16_t id, uint32_t mtu, uint16_t queues) {
  const DpdkErrorCapture errors;
  Device device = {.id = id, .name = NameOf(id), .queues = queues, .receive_ring = kRingSize};
  const auto refusal = [&](absl::StatusCode code, const char* action, int result) {
    return Failure(code, device, action, errors.Summary(rte_strerror(std::abs(result))));
  };
  const auto bad_option = [&](const std::string& cause) {
    return Failure(absl::StatusCode::kInvalidArgument, device, "configure", cause);
  };

  rte_eth_dev_info info;
  uint16_t own_mtu = RTE_ETHER_MTU;
  if (const int result = rte_eth_dev_info_get(id, &info); result != 0) {
    return refusal(absl::StatusCode::kUnavailable, "query", result);
  }
  device.is_memif = std::string_view(info.driver_name) == "net_memif";
  rte_eth_dev_get_mtu(id, &own_mtu);
  device.mtu = mtu != 0 ? mtu : own_mtu;
  if (device.mtu < kMinMtu || device.mtu > kMaxMtu) {
    return bad_option(absl::StrCat("the MTU must be from ", kMinMtu, " to ", kMaxMtu));
  }
  if (const uint16_t most = std::min(info.max_rx_queues, info.max_tx_queues);
      queues == 0 || queues > most) {
    return bad_option(absl::StrCat("the number of queues must be from 1 to ", most));
  }

  const rte_eth_conf configuration = ChooseConfiguration(info, device);
  uint16_t send_ring = kRingSize;
  int result = rte_eth_dev_configure(id, queues, queues, &configuration);
  if (result == -EBUSY) {
    return Failure(absl::StatusCode::kAlreadyExists, device, "configure", "it is already in use");
  }
  if (result == 0) result = rte_eth_dev_adjust_nb_rx_tx_desc(id, &device.receive_ring, &send_ring);
  if (result != 0) return refusal(absl::StatusCode::kInvalidArgument, "configure", result);

  // memif copies frames into rings of its own.
  const uint32_t ring_mbufs = device.is_memif ? 0 : queues * (device.receive_ring + send_ring);
  if (absl::Status created = CreatePool(info, ring_mbufs, device); !created.ok()) return created;
  if (result = StartQueues(device, send_ring); result != 0) {
    rte_mempool_free(device.pool);
    return refusal(absl::StatusCode::kUnavailable, "start", result);
  }

  rte_ether_addr mac{};
  rte_eth_macaddr_get(id, &mac);
  std::ranges::copy(mac.addr_bytes, device.mac.begin());
  return device;
}

bool LinkIsUp(const Device& device) {
  rte_eth_link link{};
  // A driver that cannot tell gets the benefit of the doubt.
  return rte_eth_link_get_nowait(device.id, &link) != 0 || link.link_status == RTE_ETH_LINK_UP;
}

}  // namespace flit::internal
