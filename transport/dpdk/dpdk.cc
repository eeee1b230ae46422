#include "flit/transport/dpdk/dpdk.h"

#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/transport/dpdk/dpdk_transport.h"
#include "flit/transport/dpdk/eal.h"
#include "flit/transport/dpdk/eal_log.h"
#include "flit/transport/dpdk/keeper.h"
#include "flit/transport/dpdk/kernel/xdp_stub.h"
#include "flit/transport/dpdk/memif_guard.h"
#include "flit/transport/dpdk/pools.h"
#include "flit/transport/registry.h"

namespace flit {
namespace internal {
namespace {

// What AF_XDP needs of the EAL, unless the application has given its own arguments.
const std::vector<std::string>& EalArgumentsFor(const DpdkOptions& options) {
  static const std::vector<std::string> kForXdp = {
      "--no-pci", "--no-telemetry", "--no-huge", "--no-shconf", "-m", "64"};
  return !options.interface.empty() && options.eal_args.empty() && rte_lcore_count() == 0
             ? kForXdp
             : options.eal_args;
}

// A port lasts until the process exits, since pinned packets refer to it.
absl::StatusOr<Port*> StartPort(uint16_t id, DeviceRequest request, const Ipv4Network& network,
                                const KernelInterface* shared, bool filters) {
  absl::StatusOr<std::unique_ptr<KernelShare>> kernel = nullptr;
  if (shared != nullptr) {
    request.kernel_mtu = shared->mtu;
    kernel = KernelShare::Open(*shared);
  }
  if (!kernel.ok()) return kernel.status();
  std::vector<InterruptWatch::Source> interrupts;
  absl::StatusOr<Device> device = StartDevice(id, request, interrupts);
  if (!device.ok()) return device.status();
  if (filters) {
    absl::StatusOr<XdpFilter> filter = XdpFilter::Attach(*shared, network.address());
    if (!filter.ok()) return filter.status();
    (*kernel)->SetFilter(*std::move(filter));
  }
  return new Port(*std::move(device), std::move(interrupts), network, *std::move(kernel));
}

absl::StatusOr<Port*> StartOnDevice(uint16_t id, const DeviceRequest& request,
                                    const Ipv4Network& network) {
  rte_eth_dev_info info = {.driver_name = ""};
  const Driver& driver = DriverNamed(rte_eth_dev_info_get(id, &info) == 0 ? info.driver_name : "");
  if (driver.kind == Driver::Kind::kXdp) {
    return absl::InvalidArgumentError(
        "as a --vdev, AF_XDP would take all of the kernel's traffic; name the interface instead");
  }
  std::optional<KernelInterface> shared;
  if (driver.is_bifurcated) {
    absl::StatusOr<KernelInterface> interface = KernelInterface::AtIndex(info.if_index);
    if (!interface.ok()) return interface.status();
    shared = *std::move(interface);
  }
  const auto start = [&] {
    return StartPort(id, request, network, shared ? &*shared : nullptr, /*filters=*/false);
  };
  return driver.kind == Driver::Kind::kNic ? StartKeptPort(start) : start();
}

// It opens a socket on every queue, since the NIC goes on spreading frames as the kernel has told
// it.
absl::StatusOr<Port*> StartOnInterface(const KernelInterface& interface, DeviceRequest request,
                                       const Ipv4Network& network) {
  request.queues = std::max(interface.paired_queues, 1U);
  const absl::StatusOr<UniqueFd> stub = MakeXdpStub(request.queues);
  if (!stub.ok()) return stub.status();
  const std::string name = absl::StrCat("net_af_xdp_", interface.name);
  const std::string arguments =
      absl::StrCat("iface=", interface.name, ",queue_count=", request.queues,
                   ",xdp_prog=/proc/self/fd/", stub->get());
  const DpdkErrorCapture errors;
  uint16_t id = 0;
  if (rte_eal_hotplug_add("vdev", name.c_str(), arguments.c_str()) != 0 ||
      rte_eth_dev_get_port_by_name(name.c_str(), &id) != 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot use AF_XDP on ", interface.name, ": ", errors.Summary("DPDK refuses"),
                     "; it needs DPDK's driver librte-net-af-xdp"));
  }
  absl::StatusOr<Port*> port = StartPort(id, request, network, &interface, /*filters=*/true);
  if (port.ok()) return port;
  rte_eal_hotplug_remove("vdev", name.c_str());
  if (interface.mtu <= kMostXdpMtu) return port;
  return absl::Status(port.status().code(),
                      absl::StrCat(port.status().message(), "; its MTU is ", interface.mtu,
                                   ", and most drivers have XDP only up to about 3000"));
}

}  // namespace
}  // namespace internal

absl::Status RegisterDpdk(const DpdkOptions& options) {
  static std::mutex mutex;
  static auto& ports = *new std::map<uint16_t, internal::Port*>;
  const std::lock_guard lock(mutex);

  // What can be checked is checked first, since the EAL starts only once.
  if (absl::Status free = internal::CheckTransportName(options.name); !free.ok()) return free;
  absl::StatusOr<internal::KernelInterface> interface = internal::KernelInterface();
  if (!options.interface.empty()) {
    if (!options.port.empty() || options.queues != 1)
      return absl::InvalidArgumentError(
          "an interface has its own port and queues, so give neither");
    interface = internal::KernelInterface::Named(options.interface);
    if (!interface.ok()) return interface.status();
    if (absl::Status usable = internal::XdpFilter::CheckInterface(*interface); !usable.ok())
      return usable;
    if (options.address.empty() && interface->address.empty())
      return absl::InvalidArgumentError(options.interface + " has no IPv4 address, so give one");
  }
  const bool has_own_address = !options.address.empty();
  const auto network = internal::Ipv4Network::Parse(
      has_own_address ? options.address : interface->address,
      has_own_address || !options.gateway.empty() ? options.gateway : interface->gateway);
  if (!network.ok()) return network.status();

  if (absl::Status started = internal::StartEal(internal::EalArgumentsFor(options)); !started.ok())
    return started;
  const internal::DeviceRequest request = {.mtu = options.mtu,
                                           .queues = options.queues,
                                           .zero_copy = options.zero_copy,
                                           .interrupts = options.interrupts};
  absl::StatusOr<internal::Port*> port;
  if (options.interface.empty()) {
    const absl::StatusOr<uint16_t> id = internal::FindDevice(options.port, options.eal_args);
    if (!id.ok()) return id.status();
    if (const auto taken = ports.find(*id); taken != ports.end()) {
      return absl::AlreadyExistsError(
          absl::StrCat("DPDK port ", taken->second->device().name, " is already registered"));
    }
    port = internal::StartOnDevice(*id, request, *network);
  } else {
    port = internal::StartOnInterface(*interface, request, *network);
  }
  if (!port.ok()) return port.status();
  ports[(*port)->device().id] = *port;
  if ((*port)->device().is_memif()) internal::GuardAgainstMemifDisconnects(**port);
  return internal::RegisterTransport(options.name, internal::DpdkFactory(**port));
}

}  // namespace flit
