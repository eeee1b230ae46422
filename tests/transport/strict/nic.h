// A NIC in software, for the strict driver. It ends the process when it is used against the rules
// of DPDK or of its model.
#pragma once

#include <rte_ethdev.h>
#include <rte_timer.h>

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "flit/base/descriptor.h"
#include "tests/transport/strict/models.h"

namespace flit::testing::strict {

// Ports 0 and 1 are joined by a cable, and so is each further two.
inline constexpr uint16_t kPorts = 6;
inline constexpr uint16_t kMostQueues = 8;
inline constexpr uint16_t kHashTableSize = 128;

void Require(bool condition, const char* rule);

struct Nic;

struct ReceiveQueue {
  Nic* nic = nullptr;
  std::atomic<bool> is_entered = false;
  rte_mempool* pool = nullptr;
  std::vector<rte_mbuf*> empty;
  std::deque<rte_mbuf*> filled;
  uint16_t slots = 0;
  uint64_t received = 0;
  internal::UniqueFd interrupt;
  bool is_armed = false;
  bool has_event = false;
};

struct SendQueue {
  Nic* nic = nullptr;
  std::atomic<bool> is_entered = false;
  std::deque<rte_mbuf*> frames;
  uint16_t slots = 0;
  size_t slots_used = 0;
  size_t sent = 0;       // This many of `frames` have left.
  size_t requested = 0;  // For this many, a completion has been asked for.
  size_t buffers_since_request = 0;
};

struct Rule {
  uint32_t ip = 0;
  uint16_t udp_port = 0;
  uint16_t queue = 0;
};

// TheLock() guards all of every NIC.
struct Nic {
  uint16_t id() const;
  rte_ether_addr mac() const { return {{2, 0, 0, 0, mac_change, static_cast<uint8_t>(1 + id())}}; }
  std::string name() const { return "0000:0" + std::to_string(id()) + ":00.0"; }
  std::string interface() const { return "strict" + std::to_string(id()); }

  void Start();
  void Stop();
  uint16_t Receive(ReceiveQueue& queue, rte_mbuf** frames, uint16_t most);
  uint16_t Post(SendQueue& queue, rte_mbuf** frames, uint16_t count);
  // Reads the frames that wait, and sends them.
  void Transmit(SendQueue& queue);
  void FreeCompleted(SendQueue& queue);
  void Arrive(const std::string& frame);
  void AskForReset();

  bool is_configured = false;
  bool is_started = false;
  bool is_isolated = false;
  bool has_link = true;
  bool is_paused = false;  // By its switch. Frames wait in their queues, unread.
  bool has_hung = false;   // Until it is stopped.
  int starts_to_refuse = 0;
  uint8_t mac_change = 0;  // A reset changes its address, as it may a virtual function's.
  rte_eth_conf configuration = {};
  uint16_t queues = 0;
  uint16_t mtu = RTE_ETHER_MTU;
  std::array<uint16_t, kHashTableSize> hash_table = {};
  std::list<Rule> rules;
  std::array<ReceiveQueue, kMostQueues> receive_queues;
  std::array<SendQueue, kMostQueues> send_queues;
  rte_eth_dev_cb_fn on_reset = nullptr;
  void* on_reset_argument = nullptr;
  rte_timer watchdog = {};
  std::map<const char*, size_t> mapped;  // Only a bifurcated NIC has mappings of its own.
  uint64_t starts = 0;
  uint64_t frames_for_kernel = 0;
};

std::recursive_mutex& TheLock();
std::array<Nic, kPorts>& TheNics();
std::map<const char*, size_t>& MappingsOf(Nic& nic);
void FreeFirst(SendQueue& queue, size_t count);

}  // namespace flit::testing::strict
