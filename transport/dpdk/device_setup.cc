#include "flit/transport/dpdk/device_setup.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/transport/dpdk/eal.h"
#include "flit/transport/dpdk/eal_log.h"
#include "flit/transport/dpdk/host_setup.h"
#include "flit/transport/dpdk/kernel/xdp_filter.h"
#include "flit/transport/dpdk/pools.h"
#include "flit/transport/dpdk/steering.h"

namespace flit::internal {
namespace {

constexpr uint16_t kRingSize = 1024;
constexpr uint32_t kMinMtu = 576;    // What every IPv4 host must take.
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

Gathering PossibleGathering(const rte_eth_dev_info& info, const Driver& driver) {
  if ((info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) == 0 ||
      driver.lending == Lending::kNever)
    return Gathering::kNone;
  if (driver.lending == Lending::kAtOnce) return Gathering::kAnyMemory;
  // Without an IOMMU a device needs physical addresses, which the kernel is free to change.
  const bool takes_addresses = driver.is_bifurcated || rte_eal_iova_mode() == RTE_IOVA_VA;
  return takes_addresses ? Gathering::kMappedMemory : Gathering::kNone;
}

bool MayHaveInterrupts(const Device& device) {
  const Driver& driver = *device.driver;
  if (driver.waking == Waking::kNever || device.queues > driver.most_waking_queues) return false;
  return driver.waking != Waking::kVfio || KernelDriverOf(device.name) == "vfio-pci";
}

std::vector<InterruptWatch::Source> FindInterrupts(const Device& device) {
  const DpdkErrorCapture quiet;
  const Waking waking = device.driver->waking;
  // The first vector is for link changes. A queue that shared it would lose interrupts to DPDK.
  if (waking == Waking::kVfio && InterruptVectorsOf(device.name) <= device.queues) return {};
  std::vector<InterruptWatch::Source> interrupts;
  for (uint16_t queue = 0; queue < device.queues; ++queue) {
    const int fd = rte_eth_dev_rx_intr_ctl_q_get_fd(device.id, queue);
    if (fd < 0 || std::ranges::count(interrupts, fd, &InterruptWatch::Source::fd) > 0) return {};
    if (waking == Waking::kVfio && rte_eth_dev_rx_intr_disable(device.id, queue) != 0) return {};
    interrupts.push_back({.fd = fd, .edges = waking != Waking::kQueue});
  }
  return interrupts;
}

// Sets the MTU of what Flit sends, and that of the port. Gives the cause if it cannot.
std::string ChooseMtu(const rte_eth_dev_info& info, const DeviceRequest& request, Device& device) {
  uint32_t most = device.is_memif() ? kMaxMtu : std::min<uint32_t>(info.max_mtu, kMaxMtu);
  if (device.driver->kind == Driver::Kind::kXdp) most = std::min(most, kMostXdpMtu);
  uint16_t own = RTE_ETHER_MTU;
  rte_eth_dev_get_mtu(device.id, &own);
  const uint32_t usual = std::min(request.kernel_mtu.value_or(own), most);
  device.mtu = request.mtu != 0 ? request.mtu : usual;
  const bool is_kernels_limit = request.kernel_mtu && *request.kernel_mtu <= most;
  if (request.kernel_mtu) most = usual;
  if (device.mtu < kMinMtu || device.mtu > most) {
    return absl::StrCat("the MTU must be from ", kMinMtu, " to ", most,
                        is_kernels_limit ? ", which is that of the kernel's interface" : "");
  }
  // memif reports a fixed MTU of 1500, but carries frames of any size.
  if (!device.is_memif()) device.configuration.rxmode.mtu = request.kernel_mtu ? usual : device.mtu;
  device.sets_mtu = device.driver->kind == Driver::Kind::kNic && !request.kernel_mtu;
  return "";
}

void ChooseOffloads(const rte_eth_dev_info& info, Device& device) {
  rte_eth_conf& configuration = device.configuration;
  if (device.is_memif()) {
    device.send_checksums = device.receive_checksums = Checksums::kNone;
    return;
  }
  if (device.gathering != Gathering::kNone) {
    configuration.txmode.offloads |= RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  }
  if ((info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0 &&
      device.driver->has_send_checksums) {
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
  if (device.queues > 1 && hashes != 0 && !device.driver->is_bifurcated) {
    configuration.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    configuration.rx_adv_conf.rss_conf.rss_hf = hashes;
  }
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

// These two return a negative errno value, or 0.
int Configure(const Device& device) {
  const int result =
      rte_eth_dev_configure(device.id, device.queues, device.queues, &device.configuration);
  if (result != 0 || !device.sets_mtu) return result;
  // Some drivers tell the device of an MTU only here, and some cannot change it at all.
  const int set = rte_eth_dev_set_mtu(device.id, device.mtu);
  return device.mtu > RTE_ETHER_MTU ? set : 0;
}

int StartQueues(const rte_eth_dev_info& info, const Device& device) {
  const int socket = device.pool->socket_id;
  const bool eager =
      device.driver->lending == Lending::kLowThreshold && device.gathering != Gathering::kNone;
  for (uint16_t queue = 0; queue < device.queues; ++queue) {
    int result = rte_eth_rx_queue_setup(device.id, queue, device.receive_descriptors, socket,
                                        nullptr, device.pool);
    if (result == 0 && !(eager && SetUpEagerVirtioQueue(info, device, queue, device.send_ring))) {
      result = rte_eth_tx_queue_setup(device.id, queue, device.send_ring, socket, nullptr);
    }
    if (result != 0) return result;
  }
  return rte_eth_dev_start(device.id);
}

// Some drivers accept any size of ring, and use one of their own.
uint16_t RealReceiveRing(const Device& device) {
  if (device.driver->receive_ring != 0) return device.driver->receive_ring;
  if (device.driver->lending != Lending::kLowThreshold) return device.receive_descriptors;
  return std::min<unsigned>(device.receive_descriptors,
                            rte_mempool_in_use_count(device.pool) / device.queues);
}

bool TrySteering(const Device& device) {
  return device.queues > 1 && device.driver->steers &&
         EnableSteering(device.id, device.configuration.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS);
}

// A virtual function may come back from a reset with a random address, which no peer knows.
int RestoreMac(const Device& device) {
  rte_ether_addr mac{};
  rte_eth_macaddr_get(device.id, &mac);
  if (std::ranges::equal(mac.addr_bytes, device.mac)) return 0;
  std::ranges::copy(device.mac, mac.addr_bytes);
  return rte_eth_dev_default_mac_addr_set(device.id, &mac);
}

// Records what the port can do, which shows only once it has started.
void Survey(Device& device) {
  rte_ether_addr mac{};
  rte_eth_macaddr_get(device.id, &mac);
  std::ranges::copy(mac.addr_bytes, device.mac.begin());
  device.receive_ring = RealReceiveRing(device);
  device.steers = TrySteering(device);
  if (device.gathering != Gathering::kNone) CreateTailPool(device);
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

absl::StatusOr<Device> StartDevice(uint16_t id, const DeviceRequest& request,
                                   std::vector<InterruptWatch::Source>& interrupts) {
  const DpdkErrorCapture errors;
  Device device = {.id = id,
                   .name = NameOf(id),
                   .queues = request.queues,
                   .send_ring = kRingSize,
                   .receive_descriptors = kRingSize};
  const auto refusal = [&](absl::StatusCode code, const char* action, int result) {
    return Failure(code, device, action, errors.Summary(rte_strerror(std::abs(result))));
  };
  const auto bad_option = [&](const std::string& cause) {
    return Failure(absl::StatusCode::kInvalidArgument, device, "configure", cause);
  };

  rte_eth_dev_info info;
  if (const int result = rte_eth_dev_info_get(id, &info); result != 0) {
    return refusal(absl::StatusCode::kUnavailable, "query", result);
  }
  const Driver& driver = *(device.driver = &DriverNamed(info.driver_name));
  device.hardware = info.device;
  if (request.zero_copy) device.gathering = PossibleGathering(info, driver);
  if (const std::string cause = ChooseMtu(info, request, device); !cause.empty())
    return bad_option(cause);
  if (const uint16_t most = std::min(info.max_rx_queues, info.max_tx_queues);
      device.queues == 0 || device.queues > most) {
    return bad_option(absl::StrCat("the number of queues must be from 1 to ", most));
  }
  ChooseOffloads(info, device);
  if (const int result = driver.is_bifurcated ? Isolate(id) : 0; result != 0)
    return refusal(absl::StatusCode::kFailedPrecondition, "leave the kernel its traffic on",
                   result);

  const bool wants_interrupts = request.interrupts && MayHaveInterrupts(device);
  rte_eth_intr_conf& asked = device.configuration.intr_conf;
  asked.rxq = wants_interrupts && driver.waking != Waking::kSockets ? 1 : 0;
  // Only trying tells whether a device has interrupts, and some refuse them as late as the start.
  const auto give_up_interrupts = [&] {
    if (asked.rxq == 0) return false;
    asked.rxq = 0;
    return Configure(device) == 0;
  };
  int result = Configure(device);
  if (result != 0 && give_up_interrupts()) result = 0;
  if (result == -EBUSY) {
    return Failure(absl::StatusCode::kAlreadyExists, device, "configure", "it is already in use");
  }
  if (result == -ENOTSUP && device.mtu > RTE_ETHER_MTU)
    return bad_option(absl::StrCat("its driver cannot set an MTU of ", device.mtu));
  if (result == 0)
    result = rte_eth_dev_adjust_nb_rx_tx_desc(id, &device.receive_descriptors, &device.send_ring);
  if (result != 0) return refusal(absl::StatusCode::kInvalidArgument, "configure", result);

  if (const std::string cause = CreatePool(info, device); !cause.empty())
    return Failure(absl::StatusCode::kResourceExhausted, device, "allocate buffers for", cause);
  const std::set<int> earlier_sockets =
      driver.waking == Waking::kSockets ? XdpSockets() : std::set<int>();
  result = StartQueues(info, device);
  if (result != 0 && give_up_interrupts()) result = StartQueues(info, device);
  if (result != 0) {
    // A queue that was set up may still hold mbufs, so the pool stays.
    return refusal(absl::StatusCode::kUnavailable, "start", result);
  }
  Survey(device);
  if (asked.rxq != 0) interrupts = FindInterrupts(device);
  if (wants_interrupts && driver.waking == Waking::kSockets) {
    for (const int socket : XdpSockets()) {
      if (!earlier_sockets.contains(socket)) interrupts.push_back({.fd = socket});
    }
  }
  device.has_interrupts = interrupts.size() == device.queues;
  return device;
}

absl::Status RestartDevice(const Device& device, std::vector<InterruptWatch::Source>& interrupts) {
  const DpdkErrorCapture errors;
  // This frees the frames that were being sent.
  rte_eth_dev_stop(device.id);
  int result = rte_eth_dev_reset(device.id);
  // A driver without that operation sets its device up anew at each start.
  if (result == -ENOTSUP) result = 0;
  rte_eth_dev_info info;
  if (result == 0) result = rte_eth_dev_info_get(device.id, &info);
  if (result == 0) result = Configure(device);
  if (result == 0) result = StartQueues(info, device);
  if (result == 0) result = RestoreMac(device);
  if (result == 0 && device.has_interrupts) interrupts = FindInterrupts(device);
  if (result == 0 &&
      ((device.steers && !TrySteering(device)) || (device.has_interrupts && interrupts.empty())))
    result = -ENOTSUP;
  if (result == 0) return absl::OkStatus();
  return Failure(absl::StatusCode::kUnavailable, device, "reset",
                 errors.Summary(rte_strerror(std::abs(result))));
}

bool LinkIsUp(const Device& device) {
  rte_eth_link link{};
  // If the driver cannot tell, the link counts as up.
  return rte_eth_link_get_nowait(device.id, &link) != 0 || link.link_status == RTE_ETH_LINK_UP;
}

}  // namespace flit::internal
