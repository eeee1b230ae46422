// The HTTP server behind --metrics.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/cli/command_line.h"
#include "flit/rpc/server.h"

struct MHD_Daemon;

namespace flit::apps {

// --metrics HOST:PORT. Empty if it was not given.
void AddMetricsFlag(Command& command, std::string& address);

// Serves a server's statistics over HTTP, at /metrics, for as long as it lives.
class MetricsServer {
 public:
  // Prints "metrics on http://HOST:PORT/metrics" on stderr. An empty host is loopback. `source`
  // must outlive the result. An empty `address` starts nothing, and gives null.
  static absl::StatusOr<std::unique_ptr<MetricsServer>> Start(const std::string& address,
                                                              const Server& source);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

 private:
  explicit MetricsServer(MHD_Daemon* daemon) : daemon_(daemon) {}

  MHD_Daemon* const daemon_;
};

}  // namespace flit::apps
