#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/bench/figures.h"
#include "flit/apps/bench/measurement.h"
#include "flit/apps/bench/transfer_flags.h"
#include "flit/apps/bench/workload.h"
#include "flit/apps/common/command_line.h"
#include "flit/apps/common/transport_flags.h"
#include "flit/rpc/options.h"

namespace flit::bench {

inline constexpr uint64_t kMostCallsInFlight = 1 << 20;
inline constexpr uint64_t kMostSessions = 100'000;
inline constexpr uint64_t kMostOfferedPerSecond = 1'000'000'000;
// An open loop's default. It is there only to bound memory when the server falls behind.
inline constexpr uint64_t kOpenLoopWindow = 4096;

// What the commands that make calls have in common.
struct ClientOptions {
  // Each adds a group of flags.
  void AddServerFlags(apps::Command& command);
  void AddCallFlags(apps::Command& command);
  void AddArrivalsFlag(apps::Command& command);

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
  bool sleep = false;
  bool floor = false;
  bool json = false;
};

}  // namespace flit::bench
