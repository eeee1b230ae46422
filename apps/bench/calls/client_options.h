// The flags of the commands that make calls.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/bench/calls/measurement.h"
#include "flit/apps/bench/calls/transfer_flags.h"
#include "flit/apps/bench/workload/figures.h"
#include "flit/apps/bench/workload/workload.h"
#include "flit/apps/cli/command_line.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/rpc/options.h"

namespace flit::bench {

inline constexpr uint64_t kMostCallsInFlight = 1 << 20;
inline constexpr uint64_t kMostSessions = 100'000;
inline constexpr uint64_t kMostOfferedPerSecond = 1'000'000'000;
// The default window of an open loop. It only bounds memory when the server falls behind.
inline constexpr uint64_t kOpenLoopWindow = 4096;

struct ClientOptions {
  // Each adds a group of flags.
  void AddConnectFlag(apps::Command& command, const std::string& help);
  void AddServerFlags(apps::Command& command);
  void AddCallFlags(apps::Command& command);
  void AddArrivalsFlag(apps::Command& command);
  void AddManyHostsFlag(apps::Command& command);

  // Refuses flags that do not go together.
  absl::Status Check() const;
  size_t MaxMessageBytes() const;
  // Call it once, after `transport` is prepared.
  absl::StatusOr<EndpointOptions> ForEndpoint(bool shares_cpu) const;

  Benchmark benchmark = Benchmark::kLatency;
  Workload workload;
  RunLength length;
  apps::TransportFlags transport;
  TransferFlags transfer;
  std::string connect;  // Empty: start a server, with `rails` rails.
  uint64_t rails = 1;
  Duration timeout = EndpointOptions().default_timeout;
  double drop = 0;
  Duration jitter = {};
  bool many_hosts = false;
  bool sleep = false;
  bool floor = false;
  bool json = false;
};

}  // namespace flit::bench
