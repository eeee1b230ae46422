// The state behind a sim::Network: its clock and events, and the way of a packet from one host's
// link through the switches to another's.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "flit/transport/sim/event_queue.h"
#include "flit/transport/sim/options.h"
#include "flit/transport/sim/packet.h"

namespace flit::internal {

class SimRdmaQueue;

// One direction of a link.
struct SimWire {
  // Returns the time at which a packet that is handed over at `now` has been fully sent.
  Instant Transmit(Instant now, uint32_t bytes);

  sim::Link link;
  Instant busy_until{};
};

struct SimHost {
  std::string name;
  sim::HostOptions options;
  SimWire uplink;
  SimWire downlink;
  absl::flat_hash_map<uint32_t, uint32_t> sockets = {};  // By port.
  uint32_t next_port = 0;
  uint32_t burst_left = 0;
  Instant paused_until = {};
  uint64_t bytes_received = 0;
  uint64_t bytes_delivered = 0;
};

class SimWorld {
 public:
  enum class Step : uint8_t {
    // Events of a socket.
    kLeaveNic,
    kPollSoon,
    kPollTimer,
    // Events on a packet's way.
    kEnterFirstSwitch,
    kEnterSecondSwitch,
    kReachHost,
    kReachSocket,
  };

  // What the world asks of a socket.
  class Socket {
   public:
    virtual ~Socket() = default;
    virtual void Drive(std::function<Instant()> poll) = 0;
    virtual bool Accept(SimPacket::Ptr packet) = 0;  // False if its receive queue is full.
    virtual void PollSoon() = 0;
    virtual void OnPollDue(Step step) = 0;
    virtual void OnTransmitted() = 0;
    virtual void Crash() = 0;
    virtual bool crashed() const = 0;
  };

  explicit SimWorld(const sim::NetworkOptions& options)
      : options_(options), random_(options.seed) {}

  Instant now() const { return now_; }
  uint64_t Draw() { return random_(); }
  bool Chance(double probability);

  // Hosts and sockets.

  absl::StatusOr<uint32_t> AddHost(std::string name, const sim::HostOptions& options);
  SimHost& host(uint32_t index) { return hosts_[index]; }
  absl::StatusOr<SimAddress> Resolve(std::string_view address) const;
  std::string Describe(SimAddress address) const;

  uint32_t AddSocket(Socket* socket);
  void RemoveSocket(uint32_t id) { sockets_[id] = nullptr; }
  Socket* SocketAt(SimAddress address);
  void CrashHost(uint32_t index);

  // Time.

  void Schedule(Instant when, Step step, uint32_t socket, SimPacket::Ptr packet = nullptr);
  // Thread-safe.
  void Wake(uint32_t socket);
  // Runs events until `done` holds, which it returns, or the time is `limit`.
  bool Run(Instant limit, const std::function<bool()>& done);

  // Packets. Launch takes one that has just left its host's NIC.

  void Launch(SimPacket::Ptr packet);
  void Deliver(SimPacket::Ptr packet);
  void Heal();

  sim::Faults faults;
  std::set<std::pair<uint32_t, uint32_t>> blocked;
  std::function<bool(const sim::Datagram&)> filter;
  sim::NetworkStats stats;
  absl::flat_hash_map<std::string, SimRdmaQueue*> rdma_queues;  // By address.

 private:
  struct Event {
    Step step;
    uint32_t socket;
    SimPacket::Ptr packet;
  };

  void Execute(Event event);
  void PollWokenSockets();
  bool Survives(SimPacket& packet);
  void EnterSwitch(SimPacket::Ptr packet, uint32_t rack);
  void LeaveSwitch(const SimPacket& packet, uint32_t rack);
  void ReachHost(SimPacket::Ptr packet);
  void DeliverWithin(Duration most, SimPacket::Ptr packet);
  uint32_t RackOf(SimAddress address) const { return hosts_[address.host].options.rack; }

  const sim::NetworkOptions options_;
  std::mt19937_64 random_;
  // Well past zero, as a real steady clock is.
  Instant now_ = Instant(std::chrono::hours(1));
  bool running_ = false;
  EventQueue<Event> events_;

  std::deque<SimHost> hosts_;
  absl::flat_hash_map<std::string, uint32_t> host_by_name_;
  std::vector<Socket*> sockets_;  // Ids are never reused, so events may outlive their sockets.
  std::vector<size_t> switch_bytes_;
  std::map<std::pair<uint32_t, uint32_t>, SimWire> trunks_;

  std::atomic<bool> any_woken_ = false;
  std::mutex woken_mutex_;
  std::vector<uint32_t> woken_;
};

}  // namespace flit::internal
