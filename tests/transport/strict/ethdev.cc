// The strict driver. DPDK's packages have no headers for writing one, so these take the place of
// DPDK's own functions in the program that links them.

#include <net/if.h>
#include <rte_dev.h>
#include <rte_flow.h>

#include <algorithm>

#include "tests/transport/strict/nic.h"

namespace flit::testing::strict {
namespace {

// A NIC, locked.
class Use {
 public:
  explicit Use(uint16_t id) : lock_(TheLock()), nic_(TheNics().at(id)) {}
  Nic* operator->() const { return &nic_; }
  Nic& operator*() const { return nic_; }

 private:
  const std::lock_guard<std::recursive_mutex> lock_;
  Nic& nic_;
};

// DPDK's queues have no locks of their own.
template <typename Queue, typename Work>
auto Enter(void* opaque, Work work) {
  Queue& queue = *static_cast<Queue*>(opaque);
  Require(!queue.is_entered.exchange(true), "one thread at a time uses a queue");
  const Use nic(queue.nic->id());
  Require(nic->is_started, "only a started port sends or receives");
  const auto result = work(*nic, queue);
  queue.is_entered = false;
  return result;
}

void InstallFastPath(Nic& nic) {
  static std::array<std::array<void*, kMostQueues>, kPorts> receive_queues, send_queues;
  static std::array<void*, kMostQueues> no_callbacks;
  for (uint16_t i = 0; i < kMostQueues; ++i) {
    nic.receive_queues[i].nic = nic.send_queues[i].nic = &nic;
    receive_queues[nic.id()][i] = &nic.receive_queues[i];
    send_queues[nic.id()][i] = &nic.send_queues[i];
  }
  auto& operations = rte_eth_fp_ops[nic.id()];
  operations.rxq = {receive_queues[nic.id()].data(), no_callbacks.data()};
  operations.txq = {send_queues[nic.id()].data(), no_callbacks.data()};
  operations.rx_pkt_burst = [](void* opaque, rte_mbuf** frames, uint16_t most) {
    return Enter<ReceiveQueue>(
        opaque, [&](Nic& own, ReceiveQueue& queue) { return own.Receive(queue, frames, most); });
  };
  operations.tx_pkt_burst = [](void* opaque, rte_mbuf** frames, uint16_t count) {
    return Enter<SendQueue>(
        opaque, [&](Nic& own, SendQueue& queue) { return own.Post(queue, frames, count); });
  };
  operations.tx_descriptor_status = [](void* opaque, uint16_t) {
    return Enter<SendQueue>(opaque, [](Nic& own, SendQueue& queue) {
      if (TheModel().freeing == Freeing::kInRequestedBatches) own.FreeCompleted(queue);
      return RTE_ETH_TX_DESC_DONE;
    });
  };
}

int SwitchInterrupt(uint16_t port, uint16_t index, bool is_on) {
  const Use nic(port);
  Require(nic->is_started && nic->configuration.intr_conf.rxq != 0,
          "interrupts are switched only on a started port that has them");
  ReceiveQueue& queue = nic->receive_queues.at(index);
  queue.is_armed = is_on;
  if (!is_on) queue.has_event = false;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

uint64_t rte_eth_find_next_owned_by(uint16_t port, uint64_t) {
  return port < kPorts ? port : RTE_MAX_ETHPORTS;
}

int rte_eth_dev_get_name_by_port(uint16_t port, char* name) {
  name[Use(port)->name().copy(name, RTE_ETH_NAME_MAX_LEN - 1)] = '\0';
  return 0;
}

int rte_eth_dev_socket_id(uint16_t) { return SOCKET_ID_ANY; }

int rte_eth_dev_info_get(uint16_t port, rte_eth_dev_info* info) {
  const Use nic(port);
  *info = {};
  info->device = reinterpret_cast<rte_device*>(&*nic);
  info->driver_name = TheModel().driver_name;
  info->if_index = if_nametoindex(nic->interface().c_str());
  info->max_mtu = TheModel().max_mtu;
  info->max_rx_queues = info->max_tx_queues = kMostQueues - 1;
  info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
  info->flow_type_rss_offloads = RTE_ETH_RSS_NONFRAG_IPV4_UDP;
  info->reta_size = kHashTableSize;
  return 0;
}

int rte_eth_macaddr_get(uint16_t port, rte_ether_addr* mac) {
  *mac = Use(port)->mac();
  return 0;
}

int rte_eth_dev_default_mac_addr_set(uint16_t port, rte_ether_addr* mac) {
  Use(port)->mac_change = mac->addr_bytes[4];
  return 0;
}

int rte_eth_link_get_nowait(uint16_t port, rte_eth_link* link) {
  link->link_status = Use(port)->has_link ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
  return 0;
}

int rte_eth_stats_get(uint16_t port, rte_eth_stats* stats) {
  std::ranges::transform(Use(port)->receive_queues, stats->q_ipackets, &ReceiveQueue::received);
  return 0;
}

int rte_eth_dev_get_mtu(uint16_t port, uint16_t* mtu) {
  *mtu = Use(port)->mtu;
  return 0;
}

int rte_eth_dev_set_mtu(uint16_t port, uint16_t mtu) {
  const Use nic(port);
  Require(!TheModel().is_bifurcated, "the MTU of the kernel's interface is left alone");
  if (!TheModel().has_set_mtu) return -ENOTSUP;
  if (!nic->is_configured || mtu > TheModel().max_mtu) return -EINVAL;
  nic->mtu = mtu;
  return 0;
}

int rte_eth_dev_configure(uint16_t port, uint16_t queues, uint16_t, const rte_eth_conf* wanted) {
  const Use nic(port);
  const uint32_t mtu = wanted->rxmode.mtu != 0 ? wanted->rxmode.mtu : RTE_ETHER_MTU;
  Require(wanted->intr_conf.rxq == 0 || TheModel().interrupts != Interrupts::kHarmful,
          "interrupts are used only where they are known to work");
  if (nic->is_started) return -EBUSY;
  if (mtu > TheModel().max_mtu) return -EINVAL;
  if (!TheModel().ignores_configured_mtu) nic->mtu = mtu;
  nic->configuration = *wanted;
  nic->queues = queues;
  nic->is_configured = true;
  InstallFastPath(*nic);
  return 0;
}

int rte_eth_dev_adjust_nb_rx_tx_desc(uint16_t, uint16_t*, uint16_t*) { return 0; }

int rte_eth_rx_queue_setup(uint16_t port, uint16_t index, uint16_t slots, unsigned,
                           const rte_eth_rxconf*, rte_mempool* pool) {
  const Use nic(port);
  if (!nic->is_configured || index >= nic->queues) return -EINVAL;
  nic->receive_queues[index].slots = slots;
  nic->receive_queues[index].pool = pool;
  return 0;
}

int rte_eth_tx_queue_setup(uint16_t port, uint16_t index, uint16_t slots, unsigned,
                           const rte_eth_txconf*) {
  const Use nic(port);
  if (!nic->is_configured || index >= nic->queues) return -EINVAL;
  nic->send_queues[index].slots = slots;
  return 0;
}

int rte_eth_dev_start(uint16_t port) {
  const Use nic(port);
  if (nic->starts_to_refuse > 0) return --nic->starts_to_refuse, -EAGAIN;
  nic->Start();
  return 0;
}

int rte_eth_dev_stop(uint16_t port) {
  Use(port)->Stop();
  return 0;
}

int rte_eth_dev_reset(uint16_t port) {
  const Use nic(port);
  if (!TheModel().has_reset) return -ENOTSUP;
  nic->Stop();
  nic->is_configured = false;
  ++nic->mac_change;
  nic->mtu = RTE_ETHER_MTU;
  for (ReceiveQueue& queue : nic->receive_queues) queue.slots = 0;
  return 0;
}

int rte_eth_dev_callback_register(uint16_t port, rte_eth_event_type event,
                                  rte_eth_dev_cb_fn callback, void* argument) {
  const Use nic(port);
  if (event != RTE_ETH_EVENT_INTR_RESET) return 0;
  nic->on_reset = callback;
  nic->on_reset_argument = argument;
  return 0;
}

int rte_eth_tx_done_cleanup(uint16_t port, uint16_t index, uint32_t) {
  if (TheModel().cleanup == Cleanup::kNone) return -ENOTSUP;
  return Enter<SendQueue>(&TheNics().at(port).send_queues.at(index), [](Nic&, SendQueue& queue) {
    const size_t count = TheModel().cleanup == Cleanup::kSound ? queue.sent : queue.frames.size();
    FreeFirst(queue, count);
    return static_cast<int>(count);
  });
}

int rte_eth_dev_rx_intr_ctl_q_get_fd(uint16_t port, uint16_t index) {
  return Use(port)->receive_queues.at(index).interrupt.get();
}

int rte_eth_dev_rx_intr_enable(uint16_t port, uint16_t index) {
  return SwitchInterrupt(port, index, true);
}

int rte_eth_dev_rx_intr_disable(uint16_t port, uint16_t index) {
  return SwitchInterrupt(port, index, false);
}

int rte_eth_dev_rss_reta_update(uint16_t port, rte_eth_rss_reta_entry64* table, uint16_t size) {
  const Use nic(port);
  if (size != kHashTableSize) return -EINVAL;
  for (uint16_t i = 0; i < size; ++i) {
    const rte_eth_rss_reta_entry64& group = table[i / RTE_ETH_RETA_GROUP_SIZE];
    const size_t entry = i % RTE_ETH_RETA_GROUP_SIZE;
    if ((group.mask >> entry & 1) != 0) nic->hash_table[i] = group.reta[entry];
  }
  return 0;
}

int rte_flow_isolate(uint16_t port, int is_on, rte_flow_error*) {
  const Use nic(port);
  if (!TheModel().is_bifurcated) return -ENOTSUP;
  if (nic->is_started) return -EBUSY;
  nic->is_isolated = is_on != 0;
  return 0;
}

// It takes rules of the top priority only, as i40e does, and only for a UDP port at an address.
rte_flow* rte_flow_create(uint16_t port, const rte_flow_attr* attributes,
                          const rte_flow_item* pattern, const rte_flow_action* actions,
                          rte_flow_error*) {
  const Use nic(port);
  Require(TheModel().rules != Rules::kHarmful, "rules are made only where they are known to work");
  if (TheModel().rules == Rules::kRefused || !nic->is_started || attributes->priority != 0 ||
      pattern[1].type != RTE_FLOW_ITEM_TYPE_IPV4 || pattern[2].type != RTE_FLOW_ITEM_TYPE_UDP)
    return nullptr;
  const Rule rule = {static_cast<const rte_flow_item_ipv4*>(pattern[1].spec)->hdr.dst_addr,
                     static_cast<const rte_flow_item_udp*>(pattern[2].spec)->hdr.dst_port,
                     static_cast<const rte_flow_action_queue*>(actions[0].conf)->index};
  if (rule.queue >= nic->queues) return nullptr;
  return reinterpret_cast<rte_flow*>(&nic->rules.emplace_back(rule));
}

int rte_flow_destroy(uint16_t port, rte_flow* flow, rte_flow_error*) {
  const size_t erased = Use(port)->rules.remove_if(
      [&](const Rule& rule) { return &rule == reinterpret_cast<Rule*>(flow); });
  Require(erased == 1, "a rule is destroyed once, and before its port is stopped");
  return 0;
}

int rte_dev_dma_map(rte_device* device, void* memory, uint64_t, size_t size) {
  const Use nic(reinterpret_cast<Nic*>(device)->id());
  Require(MappingsOf(*nic).emplace(static_cast<char*>(memory), size).second,
          "memory is mapped once");
  return 0;
}

int rte_dev_dma_unmap(rte_device* device, void* memory, uint64_t, size_t) {
  const Use nic(reinterpret_cast<Nic*>(device)->id());
  Require(!TheModel().is_bifurcated ||
              std::ranges::none_of(nic->send_queues,
                                   [](const SendQueue& queue) { return queue.is_entered.load(); }),
          "no thread sends while memory is unmapped");
  Require(MappingsOf(*nic).erase(static_cast<char*>(memory)) == 1, "only a mapping is unmapped");
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // namespace flit::testing::strict
