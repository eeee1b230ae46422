#include "flit/transport/verbs/device/device.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/descriptor.h"
#include "flit/base/privileges.h"

namespace flit::internal::verbs {
namespace {

// RoCEv2 is routed, and this becomes the IP header's time to live.
constexpr uint8_t kHopLimit = 64;

// Before Linux 5.12, a write after fork() could move a registered page from under the device. This
// fails only if the application has registered memory already, and so has decided for itself.
void GuardAgainstFork() {
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
}

bool ChangesPaths(ibv_event_type event) {
  return event == IBV_EVENT_PORT_ACTIVE || event == IBV_EVENT_LID_CHANGE ||
         event == IBV_EVENT_GID_CHANGE || event == IBV_EVENT_CLIENT_REREGISTER;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Device>> Device::Open(const VerbsOptions& options) {
  GuardAgainstFork();
  const absl::StatusOr<std::vector<DeviceInfo>> devices = SurveyDevices();
  if (!devices.ok()) return devices.status();
  absl::StatusOr<Choice> choice = Choose(*devices, options);
  if (!choice.ok()) return choice.status();
  absl::StatusOr<Owned<ibv_context>> context = OpenContext(choice->device);
  if (!context.ok()) return context.status();
  if (fcntl((*context)->async_fd, F_SETFL, O_NONBLOCK) != 0) {
    return SystemError(errno, "cannot watch the RDMA device");
  }
  Owned<ibv_pd> domain(ibv_alloc_pd(context->get()));
  if (domain == nullptr) return SystemError(errno, "cannot allocate a protection domain");
  return std::shared_ptr<Device>(
      new Device(*std::move(choice), options, *std::move(context), std::move(domain)));
}

Device::Device(Choice choice, const VerbsOptions& options, Owned<ibv_context> context,
               Owned<ibv_pd> domain)
    : choice_(std::move(choice)),
      traffic_class_(options.traffic_class),
      service_level_(options.service_level),
      context_(std::move(context)),
      domain_(std::move(domain)),
      lid_(choice_.port.lid) {}

absl::StatusOr<ibv_ah_attr> Device::PathTo(const Host& peer) const {
  const absl::StatusOr<PortInfo> port = QueryPort(context(), choice_.port.number);
  if (!port.ok()) return port.status();
  const auto own = std::ranges::find_if(port->gids, [this](const GidInfo& gid) {
    return gid.address == choice_.gid.address && gid.type == choice_.gid.type &&
           gid.interface == choice_.gid.interface && gid.index <= UINT8_MAX;
  });
  if (own == port->gids.end()) {
    return absl::UnavailableError(
        absl::StrCat(choice_.device, " no longer has the GID ", choice_.gid.address.ToString()));
  }
  const bool adds_ecn = peer.lid == Host::kEcnLid && traffic_class_ % 4 == 0;
  const uint8_t traffic_class = traffic_class_ | (adds_ecn ? kEcnCapableBits : 0);
  // Use a global route header on InfiniBand too: virtual functions share a LID, so only that header
  // names the sender.
  ibv_ah_attr path = {.grh = {.sgid_index = static_cast<uint8_t>(own->index),
                              .hop_limit = kHopLimit,
                              .traffic_class = traffic_class},
                      .dlid = static_cast<uint16_t>(peer.lid),
                      .sl = service_level_,
                      .is_global = 1,
                      .port_num = choice_.port.number};
  std::ranges::copy(peer.gid.bytes, path.grh.dgid.raw);
  return path;
}

absl::StatusOr<Owned<ibv_ah>> Device::CreateHandle(const Host& peer) const {
  absl::StatusOr<ibv_ah_attr> path = PathTo(peer);
  if (!path.ok()) return path.status();
  if (ibv_ah* handle = ibv_create_ah(domain(), &*path)) return Owned<ibv_ah>(handle);
  const int error = errno;
  // The error is UNAVAILABLE whatever its cause, since a later try may work.
  return absl::UnavailableError(
      SystemError(error, choice_.device + " has no path to the GID " + peer.gid.ToString())
          .message());
}

absl::StatusOr<Owned<ibv_comp_channel>> Device::CreateCompletionChannel() const {
  Owned<ibv_comp_channel> channel(ibv_create_comp_channel(context()));
  if (channel != nullptr && fcntl(channel->fd, F_SETFL, O_NONBLOCK) == 0) return channel;
  return SystemError(errno, "cannot create a completion channel");
}

bool Device::TakeEvents() {
  bool changed = false;
  for (ibv_async_event event; ibv_get_async_event(context(), &event) == 0;) {
    changed |= ChangesPaths(event.event_type) && event.element.port_num == choice_.port.number;
    ibv_ack_async_event(&event);
  }
  if (!changed) return false;
  if (const absl::StatusOr<PortInfo> port = QueryPort(context(), choice_.port.number); port.ok()) {
    lid_.store(port->lid, std::memory_order_relaxed);
  }
  return true;
}

absl::Status LockingError(int error, std::string_view action) {
  absl::Status status = SystemError(error, action);
  const std::optional<uint64_t> limit = MemlockLimit();
  // A limit of zero gives EPERM.
  if ((error != ENOMEM && error != EPERM) || !limit) return status;
  return absl::ResourceExhaustedError(absl::StrCat(
      status.message(), "; the memlock limit is ", *limit / 1024,
      " KiB: raise it with `ulimit -l unlimited`, in /etc/security/limits.conf, or with "
      "LimitMEMLOCK=infinity in a systemd unit"));
}

}  // namespace flit::internal::verbs
