#pragma once

#include <string>

#include "absl/status/status.h"
#include "flit/apps/bench/figures.h"
#include "flit/apps/bench/measurement.h"
#include "flit/apps/bench/transfer_flags.h"
#include "flit/apps/bench/workload.h"
#include "flit/apps/common/transport_flags.h"
#include "flit/rpc/options.h"

namespace flit::bench {

struct ClientOptions {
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

// Runs one benchmark. If it got as far as making calls, it prints its report even when it fails.
absl::Status RunClient(ClientOptions options);

}  // namespace flit::bench
