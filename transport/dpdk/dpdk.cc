#include "flit/transport/dpdk/dpdk.h"

#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/transport/dpdk/dpdk_transport.h"
#include "flit/transport/dpdk/eal.h"
#include "flit/transport/dpdk/memif_guard.h"
#include "flit/transport/registry.h"

namespace flit {

absl::Status RegisterDpdk(const DpdkOptions& options) {
  static std::mutex mutex;
  // Never destroyed: pinned packets refer to their ports for as long as the process runs.
  static auto& ports = *new std::map<uint16_t, internal::Port>;
  const std::lock_guard lock(mutex);

  // What can be checked is checked first, since the EAL starts only once.
  if (absl::Status free = internal::CheckTransportName(options.name); !free.ok()) return free;
  const auto network = internal::Ipv4Network::Parse(options.address, options.gateway);
  if (!network.ok()) return network.status();

  if (absl::Status started = internal::StartEal(options.eal_args); !started.ok()) return started;
  const absl::StatusOr<uint16_t> id = internal::FindDevice(options.port, options.eal_args);
  if (!id.ok()) return id.status();
  if (const auto taken = ports.find(*id); taken != ports.end()) {
    return absl::AlreadyExistsError(
        absl::StrCat("DPDK port ", taken->second.device().name, " is already registered"));
  }
  absl::StatusOr<internal::Device> device =
      internal::StartDevice(*id, {.mtu = options.mtu,
                                  .queues = options.queues,
                                  .zero_copy = options.zero_copy,
                                  .interrupts = options.interrupts});
  if (!device.ok()) return device.status();

  internal::Port& port = ports.try_emplace(*id, *std::move(device), *network).first->second;
  if (port.device().is_memif) internal::GuardAgainstMemifDisconnects(port);
  return internal::RegisterTransport(options.name, internal::DpdkFactory(port));
}

}  // namespace flit
