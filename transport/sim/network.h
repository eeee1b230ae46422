// A seeded network in virtual time, under the same protocol code that runs on real devices. One
// seed always gives one history. It is single-threaded: use Endpoint rather than Server, and keep
// handlers on the dispatch thread.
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
#include "flit/transport/sim/options.h"

namespace flit::internal {
class TransportFactory;
class SimWorld;
}  // namespace flit::internal

namespace flit::sim {

// A machine on a Network. Copyable.
class Host {
 public:
  // For EndpointOptions::transport. Its endpoints listen on "NAME:PORT". A machine with several
  // rails is a Host for each, and pausing the first of them pauses the endpoint.
  std::shared_ptr<internal::TransportFactory> transport() const;
  const std::string& name() const;

  // Its endpoints are not polled for this long, as under SIGSTOP. Their packets queue.
  void Pause(SaturatingDuration duration) const;

  // Its present endpoints never send, receive or are polled again, as after a power cut. Their
  // ports become free. Destroy them, and make new ones, to restart the host.
  void Crash() const;

  // The bytes that this host has received, and that it sent and another host received. Both include
  // link headers.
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
