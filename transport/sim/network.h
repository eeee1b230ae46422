#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/transport/time.h"

namespace flit::internal {
class TransportFactory;
class SimWorld;
}  // namespace flit::internal

// A seeded network in virtual time, under the same protocol code that runs on real devices. One
// seed always gives one history. It is single-threaded: use Endpoint rather than Server, and keep
// handlers on the dispatch thread. Later releases may add fields: initialise these structs by name.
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
  uint32_t path_mtu = UINT32_MAX;  // Larger datagrams vanish without a word.
  double rdma_failure = 0;  // An RDMA read or write stops partway, and breaks its connection.
};

struct NetworkOptions {
  uint64_t seed = 1;
  // Each rack has one switch, whose ports share this buffer. What does not fit is dropped.
  size_t switch_buffer_bytes = 12'000'000;
  Link trunk = {};  // Between each two racks.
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
};

struct Datagram {
  std::string_view from;  // "host:port"
  std::string_view to;
  std::span<const std::byte> bytes;
};

struct NetworkStats {
  uint64_t packets_sent = 0;
  uint64_t fault_drops = 0;    // By Faults, partitions and the filter.
  uint64_t switch_drops = 0;   // By a full switch buffer.
  uint64_t receive_drops = 0;  // By a full receive queue, or for a port that nobody has open.
  uint64_t queued_bytes = 0;   // Now, in all switches.
  // Payloads that changed between being handed to the NIC and being read by it. Any is a bug.
  uint64_t payloads_changed_early = 0;
  uint64_t rdma_queues_made = 0;
};

// A machine on a Network. Copyable.
class Host {
 public:
  // For EndpointOptions::transport. Its endpoints listen on "NAME:PORT". A machine with several
  // rails is a Host for each, of which the first decides its pauses.
  std::shared_ptr<internal::TransportFactory> transport() const;
  const std::string& name() const;

  // Its endpoints are not polled for this long, as under SIGSTOP. Their packets queue.
  void Pause(SaturatingDuration duration) const;

  // Its present endpoints never send, receive or are polled again, as after a power cut. Their
  // ports become free. Destroy them, and make new ones, to restart the host.
  void Crash() const;

  // With link headers: what has come over its link, and what it sent that reached another's.
  uint64_t bytes_received() const;
  uint64_t bytes_delivered() const;

 private:
  friend class Network;

  Host(std::shared_ptr<internal::SimWorld> world, uint32_t index)
      : world_(std::move(world)), index_(index) {}

  std::shared_ptr<internal::SimWorld> world_;
  uint32_t index_;
};

// Endpoints may be destroyed before or after their network.
class Network {
 public:
  static absl::StatusOr<Network> Create(const NetworkOptions& options = {});

  absl::StatusOr<Host> AddHost(std::string name, const HostOptions& options = {});

  // Polls `endpoint` whenever it has work, for as long as it lives. It must not move meanwhile. A
  // blocking call, or RunOnce, on any endpoint runs the network too.
  template <typename Endpoint>
  absl::Status Drive(Endpoint& endpoint) {
    return Attach(endpoint.address(), [&endpoint] {
      endpoint.Poll();
      return endpoint.NextDeadline();
    });
  }

  Instant Now() const;
  void RunFor(SaturatingDuration duration);
  // Returns false if `limit` passes first.
  [[nodiscard]] bool RunUntil(const std::function<bool()>& condition, SaturatingDuration limit);

  absl::Status SetFaults(const Faults& faults);
  // Loses everything that `from` sends to `to`. Call it both ways for a full partition.
  void Block(const Host& from, const Host& to);
  // Ends all faults, blocks and pauses.
  void Heal();

  // Sees each datagram as it leaves its host; false loses it. Empty: none.
  void SetFilter(std::function<bool(const Datagram&)> filter);
  // Delivers a datagram now, past all faults.
  absl::Status Inject(const Datagram& datagram);

  const NetworkStats& stats() const;

 private:
  explicit Network(std::shared_ptr<internal::SimWorld> world) : world_(std::move(world)) {}

  absl::Status Attach(std::string_view address, std::function<Instant()> poll);

  std::shared_ptr<internal::SimWorld> world_;
};

}  // namespace flit::sim
