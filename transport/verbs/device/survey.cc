#include "flit/transport/verbs/device/survey.h"

#include <cerrno>
#include <utility>

#include "flit/base/descriptor.h"

namespace flit::internal::verbs {
namespace {

// Soft-RoCE's vendor is 0 in old kernels.
bool IsSoftware(const ibv_device_attr& device) {
  return device.vendor_id == 0xffffff || device.vendor_id == 0;
}

absl::Status Inspect(const ibv_device& listed, DeviceInfo& device) {
  if (listed.transport_type != IBV_TRANSPORT_IB) {
    return absl::UnimplementedError("neither InfiniBand nor RoCE");
  }
  const absl::StatusOr<Owned<ibv_context>> context = OpenContext(device.name);
  if (!context.ok()) return context.status();
  ibv_device_attr attributes = {};
  if (const int error = ibv_query_device(context->get(), &attributes); error != 0) {
    return SystemError(error, "cannot query the device");
  }
  device.software = IsSoftware(attributes);
  std::vector<PortInfo> ports;
  for (int number = 1; number <= attributes.phys_port_cnt; ++number) {
    absl::StatusOr<PortInfo> port = QueryPort(context->get(), static_cast<uint8_t>(number));
    if (!port.ok()) return port.status();
    ports.push_back(*std::move(port));
  }
  device.ports = std::move(ports);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<DeviceInfo>> SurveyDevices() {
  std::vector<DeviceInfo> devices;
  int count = 0;
  const Owned<ibv_device*> list(ibv_get_device_list(&count));
  if (list == nullptr) {
    if (errno == ENOSYS) return devices;
    return SystemError(errno, "cannot list RDMA devices");
  }
  for (ibv_device* listed : std::span(list.get(), count)) {
    DeviceInfo& device = devices.emplace_back();
    device.name = ibv_get_device_name(listed);
    device.problem = Inspect(*listed, device);
  }
  return devices;
}

}  // namespace flit::internal::verbs
