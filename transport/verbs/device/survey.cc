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

std::vector<uint16_t> PartitionKeys(ibv_context* context, uint8_t port) {
  std::vector<uint16_t> keys;
  for (__be16 key = 0; ibv_query_pkey(context, port, static_cast<int>(keys.size()), &key) == 0;)
    keys.push_back(be16toh(key));
  return keys;
}

// Nothing but trying tells. Any other failure, such as the memlock limit, is reported later.
bool LacksDatagrams(ibv_context* context) {
  const Owned<ibv_pd> domain(ibv_alloc_pd(context));
  const Owned<ibv_cq> queue(ibv_create_cq(context, 64, nullptr, nullptr, 0));
  if (domain == nullptr || queue == nullptr) return false;
  ibv_qp_init_attr attributes = {
      .send_cq = queue.get(),
      .recv_cq = queue.get(),
      .cap = {.max_send_wr = 16, .max_recv_wr = 16, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_UD};
  const Owned<ibv_qp> pair(ibv_create_qp(domain.get(), &attributes));
  return pair == nullptr && (errno == EOPNOTSUPP || errno == EINVAL);
}

absl::Status Inspect(const ibv_device& listed, DeviceInfo& device) {
  constexpr uint32_t kAmazon = 0x1d0f;
  const absl::StatusOr<Owned<ibv_context>> context = OpenContext(device.name);
  if (!context.ok()) return context.status();
  ibv_device_attr attributes = {};
  if (const int error = ibv_query_device(context->get(), &attributes); error != 0) {
    return SystemError(error, "cannot query the device");
  }
  if (attributes.vendor_id == kAmazon)
    return absl::UnimplementedError("an Elastic Fabric Adapter, which Flit cannot use");
  if (listed.transport_type != IBV_TRANSPORT_IB)
    return absl::UnimplementedError("neither InfiniBand nor RoCE");
  if (LacksDatagrams(context->get()))
    return absl::UnimplementedError("without unreliable datagrams, which Flit needs");
  device.software = IsSoftware(attributes);
  std::vector<PortInfo> ports;
  for (int number = 1; number <= attributes.phys_port_cnt; ++number) {
    absl::StatusOr<PortInfo> port = QueryPort(context->get(), static_cast<uint8_t>(number));
    if (!port.ok()) return port.status();
    if (port->link_layer == LinkLayer::kInfiniBand)
      port->partition = ChoosePartition(PartitionKeys(context->get(), port->number));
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
