#include "flit/transport/dpdk/device.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/transport/dpdk/eal.h"
#include "flit/transport/dpdk/eal_log.h"
#include "flit/transport/dpdk/host_setup.h"
#include "flit/transport/dpdk/steering.h"

namespace flit::internal {
namespace {

constexpr uint16_t kRingSize = 1024;
constexpr unsigned kMempoolCache = 128;
constexpr uint32_t kMinEndpoints = 32;
constexpr uint32_t kMinMtu = 576;    // What every IPv4 host must take.
constexpr uint32_t kMaxMtu = 65000;  // An mbuf's length has 16 bits, and includes its headroom.

// The drivers that are treated specially.
constexpr std::string_view kAfPacket = "net_af_packet";
constexpr std::string_view kMemif = "net_memif";
constexpr std::string_view kTap = "net_tap";
constexpr std::string_view kVirtio = "net_virtio";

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

Gathering PossibleGathering(const rte_eth_dev_info& info) {
  if ((info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) == 0 || info.driver_name == kMemif) {
    return Gathering::kNone;
  }
  if (info.driver_name == kAfPacket || info.driver_name == kTap) return Gathering::kAnyMemory;
  // Without an IOMMU a device needs physical addresses, which the kernel is free to change.
  return rte_eal_iova_mode() == RTE_IOVA_VA ? Gathering::kMappedMemory : Gathering::kNone;
}

// Drivers free what they have sent only when they need the room, unless they can be made to.
bool GivesTailsBack(const rte_eth_dev_info& info, const Device& device) {
  return device.gathering == Gathering::kAnyMemory || info.driver_name == kVirtio ||
         rte_eth_tx_done_cleanup(device.id, 0, 0) >= 0;
}

bool MayHaveInterrupts(const rte_eth_dev_info& info, const Device& device) {
  return info.driver_name == kTap || KernelDriverOf(device.name) == "vfio-pci";
}

std::vector<InterruptWatch::Source> FindInterrupts(const rte_eth_dev_info& info,
                                                   const Device& device) {
  const DpdkErrorCapture quiet;
  const bool tap = info.driver_name == kTap;
  // The first vector is for link changes. A queue that shared it would lose interrupts to DPDK.
  if (!tap && InterruptVectorsOf(device.name) <= device.queues) return {};
  std::vector<InterruptWatch::Source> interrupts;
  for (uint16_t queue = 0; queue < device.queues; ++queue) {
    const int fd = rte_eth_dev_rx_intr_ctl_q_get_fd(device.id, queue);
    if (fd < 0 || std::ranges::count(interrupts, fd, &InterruptWatch::Source::fd) > 0) return {};
    // A tap's descriptor is the queue itself, which is readable for as long as it holds a frame.
    if (!tap && rte_eth_dev_rx_intr_disable(device.id, queue) != 0) return {};
    interrupts.push_back({.fd = fd, .edges = !tap});
  }
  return interrupts;
}

rte_eth_conf ChooseConfiguration(const rte_eth_dev_info& info, Device& device) {
  rte_eth_conf configuration{};
  if (device.is_memif) {
    // memif reports a fixed MTU of 1500, but carries frames of any size.
    device.send_checksums = device.receive_checksums = Checksums::kNone;
    return configuration;
  }
  configuration.rxmode.mtu = device.mtu;
  if (device.gathering != Gathering::kNone) {
    configuration.txmode.offloads |= RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  }
  // A tap's checksum offload is software too, and is wrong after a segment of odd length.
  if ((info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0 && info.driver_name != kTap) {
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
                            : std::max<uint32_t>({RTE_ALIGN_CEIL(frame, 1024), info.min_rx_bufsize,
                                                  RTE_MBUF_DEFAULT_DATAROOM});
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
  const std::string cause = rte_strerror(rte_errno);
  const uint64_t mebibytes = (uint64_t{count} * (bytes + 2 * sizeof(rte_mbuf)) >> 20) + 1;
  const std::string advice =
      rte_eal_has_hugepages() != 0 ? HugepageAdvice(mebibytes) : "raise the EAL argument -m";
  return Failure(absl::StatusCode::kResourceExhausted, device, "allocate buffers for",
                 absl::StrCat(cause, "; it needs at least ", mebibytes, " MiB",
                              advice.empty() ? "" : "; ", advice));
}

// Without this pool, tails are copied.
void CreateTailPool(uint16_t send_ring, Device& device) {
  const uint32_t count =
      device.queues * send_ring + device.max_endpoints * Device::kMbufsPerEndpoint;
  device.tail_pool = rte_pktmbuf_pool_create(absl::StrCat("flit", device.id, "_tails").c_str(),
                                             count, kMempoolCache, 0, 0, device.pool->socket_id);
  if (device.tail_pool == nullptr) device.gathering = Gathering::kNone;
}

// virtio frees sent frames once fewer than a threshold of its slots are left. It does not tell how
// many it has, but refuses a threshold within three of that number.
bool SetUpEagerVirtioQueue(const rte_eth_dev_info& info, const Device& device, uint16_t queue,
                           uint16_t send_ring) {
  const DpdkErrorCapture quiet;
  rte_eth_txconf eager = info.default_txconf;
  for (uint32_t slots = 32768; slots >= 8; slots /= 2) {
    eager.tx_free_thresh = slots - 4;
    if (rte_eth_tx_queue_setup(device.id, queue, send_ring, device.pool->socket_id, &eager) == 0) {
      return true;
    }
  }
  return false;
}

// Returns a negative errno value, or 0.
int StartQueues(const rte_eth_dev_info& info, const Device& device, uint16_t send_ring) {
  const int socket = device.pool->socket_id;
  const bool eager = info.driver_name == kVirtio && device.gathering != Gathering::kNone;
  for (uint16_t queue = 0; queue < device.queues; ++queue) {
    int result =
        rte_eth_rx_queue_setup(device.id, queue, device.receive_ring, socket, nullptr, device.pool);
    if (result == 0 && !(eager && SetUpEagerVirtioQueue(info, device, queue, send_ring))) {
      result = rte_eth_tx_queue_setup(device.id, queue, send_ring, socket, nullptr);
    }
    if (result != 0) return result;
  }
  return rte_eth_dev_start(device.id);
}

// Some drivers accept any size of ring, and use one of their own.
uint16_t RealReceiveRing(const rte_eth_dev_info& info, const Device& device) {
  constexpr uint16_t kAfPacketFrames = 512;  // Unless its argument `framecnt` says more.
  if (info.driver_name == kAfPacket) return kAfPacketFrames;
  if (info.driver_name != kVirtio) return device.receive_ring;
  return std::min<unsigned>(device.receive_ring,
                            rte_mempool_in_use_count(device.pool) / device.queues);
}

// Records what the port can do, which shows only once it has started.
void Survey(const rte_eth_dev_info& info, const rte_eth_conf& configuration, uint16_t send_ring,
            Device& device) {
  rte_ether_addr mac{};
  rte_eth_macaddr_get(device.id, &mac);
  std::ranges::copy(mac.addr_bytes, device.mac.begin());
  device.receive_ring = RealReceiveRing(info, device);
  device.steers = device.queues > 1 &&
                  EnableSteering(device.id, configuration.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS);
  if (configuration.intr_conf.rxq != 0) device.interrupts = FindInterrupts(info, device);
  if (!GivesTailsBack(info, device)) device.gathering = Gathering::kNone;
  if (device.gathering != Gathering::kNone) CreateTailPool(send_ring, device);
}

// Explains a missing device when DeviceAdvice() finds nothing wrong with the host.
std::string WhyNoDeviceStarted(const std::vector<std::string>& eal_args) {
  const std::vector<std::string> named = NamedDevices(eal_args);
  if (named.empty()) return "name a NIC with the EAL argument -a, or a virtual device with --vdev";
  if (std::string errors = ToleratedEalErrors(); !errors.empty()) return errors;
  // DPDK passes over such a device in silence.
  return absl::StrCat("no installed network driver takes ", absl::StrJoin(named, " or "),
                      "; list the drivers with: apt search librte-net");
}

}  // namespace

absl::StatusOr<uint16_t> FindDevice(const std::string& port,
                                    const std::vector<std::string>& eal_args) {
  std::vector<std::string> names;
  uint16_t id = 0;
  RTE_ETH_FOREACH_DEV(id) {
    if (port.empty() || port == NameOf(id) || port == absl::StrCat(id)) return id;
    names.push_back(NameOf(id));
  }
  // If some devices work, a name that is not a PCI address is probably mistyped, and needs no
  // advice.
  std::string advice = names.empty() || IsPciAddress(port) ? DeviceAdvice(eal_args, port) : "";
  if (names.empty()) {
    if (advice.empty()) advice = WhyNoDeviceStarted(eal_args);
    return absl::NotFoundError(absl::StrCat("no DPDK port",
                                            port.empty() ? "" : absl::StrCat(" \"", port, "\""),
                                            ": DPDK found no device; ", advice));
  }
  return absl::NotFoundError(absl::StrCat("no DPDK port \"", port,
                                          "\"; available: ", absl::StrJoin(names, ", "),
                                          advice.empty() ? "" : "; ", advice));
}

absl::StatusOr<Device> StartDevice(uint16_t id, const DeviceRequest& request) {
  const uint16_t queues = request.queues;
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
  device.is_memif = info.driver_name == kMemif;
  device.hardware = info.device;
  if (request.zero_copy) device.gathering = PossibleGathering(info);
  rte_eth_dev_get_mtu(id, &own_mtu);
  device.mtu = request.mtu != 0 ? request.mtu : own_mtu;
  if (device.mtu < kMinMtu || device.mtu > kMaxMtu) {
    return bad_option(absl::StrCat("the MTU must be from ", kMinMtu, " to ", kMaxMtu));
  }
  if (const uint16_t most = std::min(info.max_rx_queues, info.max_tx_queues);
      queues == 0 || queues > most) {
    return bad_option(absl::StrCat("the number of queues must be from 1 to ", most));
  }

  rte_eth_conf configuration = ChooseConfiguration(info, device);
  configuration.intr_conf.rxq = request.interrupts && MayHaveInterrupts(info, device) ? 1 : 0;
  const auto configure = [&] { return rte_eth_dev_configure(id, queues, queues, &configuration); };
  // Only trying tells whether a driver has interrupts, and some refuse them as late as the start.
  const auto give_up_interrupts = [&] {
    if (configuration.intr_conf.rxq == 0) return false;
    configuration.intr_conf.rxq = 0;
    return configure() == 0;
  };
  uint16_t send_ring = kRingSize;
  int result = configure();
  if (result != 0 && give_up_interrupts()) result = 0;
  if (result == -EBUSY) {
    return Failure(absl::StatusCode::kAlreadyExists, device, "configure", "it is already in use");
  }
  if (result == 0) result = rte_eth_dev_adjust_nb_rx_tx_desc(id, &device.receive_ring, &send_ring);
  if (result != 0) return refusal(absl::StatusCode::kInvalidArgument, "configure", result);

  // memif copies frames into rings of its own.
  const uint32_t ring_mbufs = device.is_memif ? 0 : queues * (device.receive_ring + send_ring);
  if (absl::Status created = CreatePool(info, ring_mbufs, device); !created.ok()) return created;
  result = StartQueues(info, device, send_ring);
  if (result != 0 && give_up_interrupts()) result = StartQueues(info, device, send_ring);
  if (result != 0) {
    rte_mempool_free(device.pool);
    return refusal(absl::StatusCode::kUnavailable, "start", result);
  }
  Survey(info, configuration, send_ring, device);
  return device;
}

bool LinkIsUp(const Device& device) {
  rte_eth_link link{};
  // If the driver cannot tell, the link counts as up.
  return rte_eth_link_get_nowait(device.id, &link) != 0 || link.link_status == RTE_ETH_LINK_UP;
}

}  // namespace flit::internal
