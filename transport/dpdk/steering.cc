#include "flit/transport/dpdk/steering.h"

#include <rte_ethdev.h>

#include <vector>

#include "flit/transport/dpdk/eal_log.h"

namespace flit::internal {
namespace {

// The lowest number wins.
constexpr uint32_t kEndpointPriority = 0;
constexpr uint32_t kDefaultPriority = 1;

rte_flow* CreateRule(uint16_t port_id, uint32_t priority, const rte_flow_item* pattern,
                     uint16_t queue) {
  const DpdkErrorCapture quiet;
  const rte_flow_attr attributes = {.priority = priority, .ingress = 1};
  const rte_flow_action_queue target = {.index = queue};
  const rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_QUEUE, &target},
                                     {RTE_FLOW_ACTION_TYPE_END}};
  rte_flow_error error{};
  return rte_flow_create(port_id, &attributes, pattern, actions, &error);
}

bool HashEverythingToDefaultQueue(uint16_t port_id) {
  const DpdkErrorCapture quiet;
  rte_eth_dev_info info;
  if (rte_eth_dev_info_get(port_id, &info) != 0 || info.reta_size == 0) return false;
  static_assert(kDefaultQueue == 0);
  std::vector<rte_eth_rss_reta_entry64> table(
      (info.reta_size + RTE_ETH_RETA_GROUP_SIZE - 1) / RTE_ETH_RETA_GROUP_SIZE,
      {.mask = UINT64_MAX});
  return rte_eth_dev_rss_reta_update(port_id, table.data(), info.reta_size) == 0;
}

bool MatchEverythingToDefaultQueue(uint16_t port_id) {
  const rte_flow_item pattern[] = {{RTE_FLOW_ITEM_TYPE_ETH}, {RTE_FLOW_ITEM_TYPE_END}};
  return CreateRule(port_id, kDefaultPriority, pattern, kDefaultQueue) != nullptr;
}

}  // namespace

void DestroyRule::operator()(rte_flow* rule) const {
  rte_flow_error error{};
  rte_flow_destroy(port_id, rule, &error);
}

int Isolate(uint16_t port_id) {
  rte_flow_error error{};
  return rte_flow_isolate(port_id, 1, &error);
}

bool EnableSteering(uint16_t port_id, bool spreads) {
  // Drivers validate rules that they then cannot create, so the test is to create one.
  if (Steer(port_id, {.port = NetworkOrder(9), .ip = 1}, kDefaultQueue + 1) == nullptr)
    return false;
  return !spreads || HashEverythingToDefaultQueue(port_id) ||
         MatchEverythingToDefaultQueue(port_id);
}

SteeringRule Steer(uint16_t port_id, const Station& station, uint16_t queue) {
  rte_flow_item_ipv4 ip{}, ip_mask{};
  ip.hdr.dst_addr = station.ip;
  ip_mask.hdr.dst_addr = UINT32_MAX;
  rte_flow_item_udp udp{}, udp_mask{};
  udp.hdr.dst_port = station.port;
  udp_mask.hdr.dst_port = UINT16_MAX;
  const rte_flow_item pattern[] = {
      {.type = RTE_FLOW_ITEM_TYPE_ETH},
      {.type = RTE_FLOW_ITEM_TYPE_IPV4, .spec = &ip, .mask = &ip_mask},
      {.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask},
      {.type = RTE_FLOW_ITEM_TYPE_END},
  };
  return SteeringRule(CreateRule(port_id, kEndpointPriority, pattern, queue), {port_id});
}

}  // namespace flit::internal
