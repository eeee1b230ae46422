#include "flit/transport/verbs/device/port_info.h"

#include <net/if.h>

#include <algorithm>
#include <cerrno>

#include "flit/base/descriptor.h"

namespace flit::internal::verbs {
namespace {

PortState StateOf(const ibv_port_attr& port) {
  if (port.state == IBV_PORT_ACTIVE || port.state == IBV_PORT_ACTIVE_DEFER) {
    return PortState::kActive;
  }
  const bool configuring = port.state == IBV_PORT_INIT || port.state == IBV_PORT_ARMED;
  return configuring ? PortState::kInitializing : PortState::kDown;
}

GidInfo InfoOf(const ibv_gid_entry& entry) {
  GidInfo gid = {.index = entry.gid_index};
  if (entry.gid_type == IBV_GID_TYPE_ROCE_V1) gid.type = GidType::kRoceV1;
  if (entry.gid_type == IBV_GID_TYPE_ROCE_V2) gid.type = GidType::kRoceV2;
  std::ranges::copy(entry.gid.raw, gid.address.bytes.begin());
  if (char name[IF_NAMESIZE]; entry.ndev_ifindex != 0 && if_indextoname(entry.ndev_ifindex, name)) {
    gid.interface = name;
  }
  return gid;
}

// The valid entries of all the device's ports. Asking for each index would take thousands of calls.
absl::StatusOr<std::vector<ibv_gid_entry>> QueryGids(ibv_context* context) {
  constexpr size_t kMostEntries = 65'536;
  for (std::vector<ibv_gid_entry> entries(64);; entries.resize(4 * entries.size())) {
    const ssize_t count = ibv_query_gid_table(context, entries.data(), entries.size(), 0);
    if (count >= 0) {
      entries.resize(count);
      return entries;
    }
    // A table that is too short gives EINVAL.
    if (count != -EINVAL || entries.size() >= kMostEntries) {
      return SystemError(static_cast<int>(-count), "cannot read the GID table");
    }
  }
}

}  // namespace

const char* NameOf(LinkLayer link_layer) {
  return link_layer == LinkLayer::kEthernet ? "Ethernet" : "InfiniBand";
}

const char* NameOf(GidType type) {
  if (type == GidType::kInfiniBand) return "InfiniBand";
  return type == GidType::kRoceV1 ? "RoCEv1" : "RoCEv2";
}

const char* NameOf(PortState state) {
  if (state == PortState::kActive) return "active";
  return state == PortState::kDown ? "down" : "initializing";
}

absl::StatusOr<Owned<ibv_context>> OpenContext(const std::string& device) {
  int count = 0;
  const Owned<ibv_device*> list(ibv_get_device_list(&count));
  if (list == nullptr) return SystemError(errno, "cannot list RDMA devices");
  for (ibv_device* candidate : std::span(list.get(), count)) {
    if (device != ibv_get_device_name(candidate)) continue;
    if (ibv_context* context = ibv_open_device(candidate)) return Owned<ibv_context>(context);
    const int error = errno;
    return SystemError(error, std::string("cannot open /dev/infiniband/") + candidate->dev_name);
  }
  return absl::NotFoundError("the RDMA device " + device + " has gone");
}

uint16_t ChoosePartition(std::span<const uint16_t> keys) {
  constexpr uint16_t kFullMember = 0x8000;
  const auto full = std::ranges::find_if(keys, [](uint16_t key) { return key > kFullMember; });
  return full != keys.end() ? full - keys.begin() : 0;
}

absl::StatusOr<PortInfo> QueryPort(ibv_context* context, uint8_t number) {
  ibv_port_attr attributes = {};
  if (const int error = ibv_query_port(context, number, &attributes); error != 0) {
    return SystemError(error, "cannot query a port");
  }
  const bool ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  PortInfo port = {.number = number,
                   .state = StateOf(attributes),
                   .link_layer = ethernet ? LinkLayer::kEthernet : LinkLayer::kInfiniBand,
                   .active_mtu = 128U << attributes.active_mtu,  // IBV_MTU_256 is 1.
                   .lid = ethernet ? uint16_t{0} : attributes.lid};
  const absl::StatusOr<std::vector<ibv_gid_entry>> entries = QueryGids(context);
  if (!entries.ok()) return entries.status();
  for (const ibv_gid_entry& entry : *entries) {
    // InfiniBand lists unassigned entries too, as the bare subnet prefix.
    if (entry.port_num != number || (!ethernet && entry.gid.global.interface_id == 0)) continue;
    port.gids.push_back(InfoOf(entry));
  }
  return port;
}

}  // namespace flit::internal::verbs
