// The settings and statistics of a simulated network. Later releases may add fields to these
// structs, so initialise them by name.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "flit/transport/time.h"

namespace flit::sim {

struct Link {
  double bits_per_s = 25e9;
  Duration delay = std::chrono::nanoseconds(1500);  // One way.
};

// What happens to packets on their way. The probabilities are per packet.
struct Faults {
  double loss = 0;
  double loss_burst = 0;  // Loses this packet and its sender's next `burst_length - 1`.
  uint32_t burst_length = 20;
  double duplication = 0;
  double reordering = 0;  // Holds the packet back for up to `reorder_delay`.
  Duration reorder_delay = std::chrono::microseconds(20);
  double long_delay = 0;  // Likewise, for up to `longest_delay`.
  Duration longest_delay = std::chrono::seconds(2);
  uint32_t path_mtu = UINT32_MAX;  // Larger datagrams are dropped silently.
  double rdma_failure = 0;    // An RDMA read or write stops partway, and breaks its connection.
  Duration added_delay = {};  // For every packet, as on a longer route.
};

struct NetworkOptions {
  uint64_t seed = 1;
  // Each rack has one switch, whose ports share this buffer. What does not fit is dropped.
  size_t switch_buffer_bytes = 12'000'000;
  Link trunk = {};  // Between each two racks.
  // A switch marks an ECN-capable packet that finds more than this waiting at its port.
  size_t mark_above_bytes = SIZE_MAX;
};

struct HostOptions {
  Link link = {};       // To the rack's switch.
  uint32_t mtu = 4096;  // The largest datagram, from 512 to 65,507 bytes.
  uint32_t rack = 0;
  uint32_t transmit_queue = 256;  // Packets that an endpoint may have waiting for the link.
  uint32_t receive_queue = 4096;  // Packets that may wait for an endpoint to poll.
  // Its endpoints have RDMA, as on verbs. That shares the links, and heeds Block() and Crash(), but
  // no fault other than `rdma_failure`.
  bool rdma = false;
  // It answers a datagram for a closed port with an ICMP error, as a kernel does. Crash() then
  // stands for killing its processes.
  bool reports_closed_ports = false;
};

struct Datagram {
  std::string_view from;  // "host:port"
  std::string_view to;
  std::span<const std::byte> bytes;
};

struct NetworkStats {
  uint64_t packets_sent = 0;
  uint64_t fault_drops = 0;    // Dropped by Faults, Block() or the filter.
  uint64_t switch_drops = 0;   // Dropped because a switch's buffer was full.
  uint64_t receive_drops = 0;  // Dropped for a full receive queue or a closed port.
  uint64_t queued_bytes = 0;   // What all the switches hold now.
  // Payloads that changed between being handed to the NIC and being read by it. Any is a bug.
  uint64_t payloads_changed_early = 0;
  uint64_t rdma_queues_made = 0;
  uint64_t marks = 0;
};

}  // namespace flit::sim
