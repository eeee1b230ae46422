// Measures calls to one server: the one that --connect names, or else one of its own.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/apps/bench/calls/client_options.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/harness/own_server.h"

namespace flit::bench {

class Client {
 public:
  // No later workload may have larger messages than that of `options`.
  static absl::StatusOr<Client> Start(ClientOptions options);

  // Runs `workload` on a new endpoint. Sets `report` if it gets as far as calling, even if it
  // fails.
  absl::Status Measure(const Workload& workload, std::optional<apps::Report>& report);

  // Stops its own server, and gives that server's report, or else an empty one. `outcome` becomes
  // the root cause, if that was a stop signal or the server's death.
  apps::Report Finish(absl::Status& outcome);

 private:
  explicit Client(ClientOptions options) : options_(std::move(options)) {}

  absl::Status Prepare();
  absl::Status StartServer();

  ClientOptions options_;
  std::optional<apps::OwnServer> server_;
  std::string address_;
  bool shares_cpu_ = false;
  EndpointOptions endpoint_;
};

// The keys that say what ran, and on which transport.
apps::Report DescribeRun(const std::string& benchmark, const apps::TransportFlags& transport);

}  // namespace flit::bench
